//! The runner that cargo would use, and the setting that puts ours around it.

use cargo_config2::{Config, Walk, de};
use cargo_platform::{Cfg, CfgExpr};
use std::error::Error;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};
use toml::{Table, Value};

pub(crate) type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// A file of settings, or one `--config`. `cargo_config2` knows nothing of the latter.
struct Layer {
    settings: Table,
    /// What its relative paths start from.
    root: PathBuf,
}

impl Layer {
    fn of_file(path: &Path) -> Result<Self> {
        let settings =
            fs::read_to_string(path)?.parse::<Table>().map_err(|error| format!("{}: {error}", path.display()))?;
        Ok(Self { settings, root: path.ancestors().nth(2).unwrap_or(Path::new("/")).into() })
    }

    fn of_argument(text: &str, folder: &Path) -> Result<Self> {
        if folder.join(text).is_file() {
            return Self::of_file(&folder.join(text));
        }
        let settings =
            text.parse::<Table>().map_err(|error| format!("--config {text:?} is no file and no KEY=VALUE: {error}"))?;
        Ok(Self { settings, root: folder.into() })
    }

    fn build_targets(&self) -> Option<Vec<&str>> {
        self.settings.get("build")?.get("target").map(words)
    }

    /// The keys under `target`.
    fn platforms(&self) -> impl Iterator<Item = &String> {
        self.settings.get("target").and_then(Value::as_table).into_iter().flat_map(Table::keys)
    }

    fn runner_setting(&self, platform: &str) -> Option<&Value> {
        self.settings.get("target")?.get(platform)?.get("runner")
    }

    fn runner(&self, platform: &str) -> Option<Vec<OsString>> {
        let words = words(self.runner_setting(platform)?);
        let (program, arguments) = words.split_first()?;
        let program: OsString = if program.contains('/') { self.root.join(program).into() } else { program.into() };
        Some([program].into_iter().chain(arguments.iter().map(OsString::from)).collect())
    }
}

/// A setting that is a list, or a string with spaces between its items.
fn words(value: &Value) -> Vec<&str> {
    match value {
        Value::Array(items) => items.iter().filter_map(Value::as_str).collect(),
        other => other.as_str().unwrap_or_default().split_whitespace().collect(),
    }
}

/// The value for a last `--config`, which makes cargo run `wrapper` with the configured runner, if any, and the program.
pub(crate) fn setting(mut wrapper: Vec<OsString>, target: Option<&str>, config_arguments: &[String]) -> Result<String> {
    let folder = env::current_dir()?;
    let config = Config::load_with_cwd(&folder)?;
    // The last one wins.
    let given = config_arguments.iter().rev().map(|text| Layer::of_argument(text, &folder));
    let given = given.collect::<Result<Vec<_>>>()?;
    let asked = target.map(|target| vec![target]).or_else(|| given.iter().find_map(Layer::build_targets));
    let targets = config.build_target_for_config(asked.unwrap_or_default())?;
    let [target] = &targets[..] else {
        return Err("build.target names several targets; choose one with --target".into());
    };
    let triple = target.triple();

    // A runner for the triple comes before any for a `cfg`, wherever each is set.
    let mut runner = given.iter().find_map(|layer| layer.runner(triple));
    if runner.is_none() && !has_own_runner(triple, &folder)? {
        runner = runner_by_cfg(&given, &config, triple)?;
    }
    if runner.is_none() {
        runner = config.runner(target)?.map(|it| [it.path.into_os_string()].into_iter().chain(it.args).collect());
    }
    wrapper.extend(runner.unwrap_or_default());

    let as_text = |word: OsString| {
        word.into_string().map_err(|word| format!("cargo cannot pass on {word:?}, which is not UTF-8"))
    };
    let words = wrapper.into_iter().map(as_text).collect::<std::result::Result<Vec<_>, _>>()?;
    // Cargo lets a setting be replaced only by one of the same type.
    let files = Walk::new(&folder).map(|path| Layer::of_file(&path)).collect::<Result<Vec<_>>>()?;
    let is_string = given.iter().chain(&files).any(|layer| layer.runner_setting(triple).is_some_and(Value::is_str));
    // JSON's strings and arrays are TOML's too.
    let value = match words.iter().find(|word| word.contains(char::is_whitespace)) {
        _ if !is_string => serde_json::json!(words),
        None => serde_json::json!(words.join(" ")),
        Some(word) => {
            return Err(
                format!("{word:?} has a space, so target.{triple}.runner must be an array, not a string").into()
            );
        }
    };
    Ok(format!("target.{}.runner={value}", serde_json::json!(triple)))
}

/// Whether a file or the environment has a runner for this very triple.
fn has_own_runner(triple: &str, folder: &Path) -> Result<bool> {
    let variable = format!("CARGO_TARGET_{}_RUNNER", triple.to_uppercase().replace(['-', '.'], "_"));
    let in_files = de::Config::load_with_cwd(folder)?.target.get(triple).is_some_and(|target| target.runner.is_some());
    Ok(in_files || env::var_os(variable).is_some())
}

fn runner_by_cfg(layers: &[Layer], config: &Config, triple: &str) -> Result<Option<Vec<OsString>>> {
    if !layers.iter().flat_map(Layer::platforms).any(|platform| platform.starts_with("cfg(")) {
        return Ok(None);
    }
    let mut rustc = Command::from(config.rustc());
    rustc.args(["--print", "cfg", "--target", triple]).args(config.rustflags(triple)?.unwrap_or_default().flags);
    let printed = String::from_utf8(rustc.stderr(Stdio::inherit()).output()?.stdout)?;
    let facts = printed.lines().map(str::parse).collect::<std::result::Result<Vec<Cfg>, _>>()?;
    let matching = |layer: &Layer| {
        layer.platforms().filter(|platform| CfgExpr::matches_key(platform, &facts)).find_map(|it| layer.runner(it))
    };
    Ok(layers.iter().find_map(matching))
}
