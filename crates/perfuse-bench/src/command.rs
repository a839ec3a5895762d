//! A command's text, and the arguments that it stands for.

use crate::{Error, ErrorKind};
use std::ffi::CString;
use std::os::unix::{ffi::OsStringExt, fs::PermissionsExt};
use std::path::{Path, PathBuf};
use std::{env, fmt, io};

/// The words that only a shell knows.
const SHELL_WORDS: &str =
    "! . : { case cd command eval exec exit export for if read set trap ulimit umask unset until wait while";

/// A command to measure.
#[derive(Clone, Debug)]
pub struct CommandLine {
    text: String,
    arguments: Vec<String>,
    shell: bool,
}

impl CommandLine {
    /// Splits `text` at spaces, with a shell's quotes and backslashes. It runs without a shell unless it needs one, for
    /// a pipe, a redirection, a variable, a wildcard or a built-in command.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let by_shell = Self::shell(text)?;
        let mut arguments = Vec::new();
        let mut word = None::<String>;
        let mut quote = None;
        let mut characters = text.trim_start().trim_end_matches('\n').chars();
        while let Some(c) = characters.next() {
            match (quote, c) {
                (Some(open), _) if c == open => quote = None,
                (None, '\'' | '"') => {
                    quote = Some(c);
                    // Empty quotes make a word too.
                    word.get_or_insert_default();
                }
                (None, ' ' | '\t') => arguments.extend(word.take()),
                (None, '|' | '&' | ';' | '<' | '>' | '(' | ')' | '*' | '?' | '[' | '\n') => return Ok(by_shell),
                (None, '~' | '#') if word.is_none() => return Ok(by_shell),
                (None, '=') if arguments.is_empty() => return Ok(by_shell),
                (None | Some('"'), '$' | '`') => return Ok(by_shell),
                (None | Some('"'), '\\') => match characters.next() {
                    Some('\n') | None => return Ok(by_shell),
                    Some(next) if quote.is_none() || "$`\"\\".contains(next) => word.get_or_insert_default().push(next),
                    Some(next) => word.get_or_insert_default().extend([c, next]),
                },
                _ => word.get_or_insert_default().push(c),
            }
        }
        arguments.extend(word);
        match quote {
            Some(_) => Err(unclosed(text)),
            None if SHELL_WORDS.split(' ').any(|word| word == arguments[0]) => Ok(by_shell),
            None => Ok(Self { arguments, shell: false, ..by_shell }),
        }
    }

    /// Runs `text` with `/bin/sh -c`, whose own start is then part of every figure.
    pub fn shell(text: &str) -> Result<Self, Error> {
        if text.trim().is_empty() || text.contains('\0') {
            return Err(Error::new(
                ErrorKind::Usage,
                format!("{text:?} is no command; give one such as 'gzip -k file'"),
            ));
        }
        Ok(Self { text: text.into(), arguments: ["/bin/sh", "-c", text].map(String::from).into(), shell: true })
    }

    /// Runs `text` with `-c` in another shell, such as `bash --norc`.
    pub fn in_shell(shell: &Self, text: &str) -> Result<Self, Error> {
        let arguments = shell.arguments.iter().cloned().chain(["-c", text].map(String::from)).collect();
        Ok(Self { arguments, ..Self::shell(text)? })
    }

    /// Splits `text` as [`parse`](Self::parse) does, and never uses a shell: `|`, `$` and `*` are plain characters.
    pub fn direct(text: &str) -> Result<Self, Error> {
        let by_shell = Self::shell(text)?;
        let arguments = shlex::split(text).filter(|words| !words.is_empty()).ok_or_else(|| unclosed(text))?;
        Ok(Self { arguments, shell: false, ..by_shell })
    }

    /// Whether it runs in a shell.
    pub(crate) fn uses_shell(&self) -> bool {
        self.shell
    }

    /// The program's path, and then its arguments from the zeroth. `PATH` is searched here, outside the measured time.
    pub(crate) fn resolve(&self) -> Result<Vec<CString>, Error> {
        let name = &self.arguments[0];
        let path = if name.contains('/') { Some(name.into()) } else { search(name) };
        let path = path.ok_or_else(|| self.cannot_start(io::ErrorKind::NotFound.into()))?;
        let words = self.arguments.iter().map(|argument| argument.clone().into_bytes());
        Ok([path.into_os_string().into_vec()].into_iter().chain(words).flat_map(CString::new).collect())
    }

    pub(crate) fn cannot_start(&self, error: io::Error) -> Error {
        let name = &self.arguments[0];
        let (status, why) = match error.kind() {
            io::ErrorKind::NotFound if !name.contains('/') => {
                (127, "not found on the PATH; check its spelling, or give its path".into())
            }
            io::ErrorKind::NotFound if Path::new(name).exists() => {
                (127, "its interpreter was not found; check its #! line".into())
            }
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => (127, "file not found; check its path".into()),
            _ => (126, format!("{error}; it must be an executable program, or a script with a #! line")),
        };
        Error::new(ErrorKind::Command(status), format!("cannot run {name:?}: {why}"))
    }
}

fn unclosed(text: &str) -> Error {
    Error::new(ErrorKind::Usage, format!("the command {text:?} has no word, or a quote that is not closed"))
}

fn search(name: &str) -> Option<PathBuf> {
    let folders = env::var_os("PATH").unwrap_or_else(|| "/bin:/usr/bin".into());
    let executable =
        |path: &PathBuf| path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0);
    env::split_paths(&folders).map(|folder| folder.join(name)).find(executable)
}

/// The text as it was given.
impl fmt::Display for CommandLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_split_as_a_shell_would() {
        for (text, words) in [
            (" a  b\tc\n", &["a", "b", "c"][..]),
            (r#"a 'b | $c' "d 'e'" f\ g '' x=1 h#~"#, &["a", "b | $c", "d 'e'", "f g", "", "x=1", "h#~"]),
            (r#"a "\"\n" '\'"#, &["a", r#""\n"#, r"\"]),
        ] {
            assert_eq!(CommandLine::parse(text).unwrap().arguments, words);
        }
    }

    #[test]
    fn a_shell_is_used_only_where_needed() {
        for text in ["a | b", "a >f", "a *.c", "a \"$X\"", "X=1 a", "exit 3", "a; b", "a\nb", "a ~/f", "a #b", "a\\"] {
            assert_eq!(CommandLine::parse(text).unwrap().arguments, ["/bin/sh", "-c", text]);
        }
        for text in ["", " \n", "a 'b", "a\0"] {
            assert_eq!(CommandLine::parse(text).unwrap_err().kind(), ErrorKind::Usage, "{text:?}");
        }
    }
}
