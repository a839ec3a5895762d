//! Marks the part that a tool should measure: `perfuse stat --regions -- target/debug/examples/regions`.

fn main() {
    let mut data: Vec<u32> = (0..200_000u32).map(|n| n.wrapping_mul(0x9e37_79b9)).collect();

    let region = perfuse::measure::region();
    data.sort();
    let measured = region.is_measured();
    drop(region);

    println!(
        "the median is {}; {}",
        data[data.len() / 2],
        if measured { "a tool measured the sort" } else { "no tool listened" }
    );
}
