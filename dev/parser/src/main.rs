//! A program for benchmarks to profile: `parser FILE.rs SECONDS THREADS` parses a file over and over.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, file, seconds, threads] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: parser FILE.rs SECONDS THREADS".into());
    };
    let (text, seconds, threads) = (std::fs::read_to_string(file)?, seconds.parse::<f64>()?, threads.parse::<u32>()?);
    let work = || {
        while testkit::thread_cpu_time().as_secs_f64() < seconds {
            std::hint::black_box(syn::parse_file(&text).expect("the file is Rust"));
        }
    };
    std::thread::scope(|scope| {
        for _ in 1..threads {
            scope.spawn(work);
        }
        work();
    });
    Ok(())
}
