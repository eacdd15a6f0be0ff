//! Reading configuration files in Redis's format.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use minium_resp::split_arguments;
use minium_text::glob;

use super::{Setting, Settings, only_word};

const MAX_INCLUDE_DEPTH: usize = 16;
const MAX_FILE_BYTES: u64 = 16 << 20;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Applies the settings of one source, in which each `save` line adds to the earlier ones.
pub struct Source<'a> {
    settings: &'a mut Settings,
    has_save_rules: bool,
    open_files: usize,
}

impl<'a> Source<'a> {
    pub fn new(settings: &'a mut Settings) -> Self {
        Self {
            settings,
            has_save_rules: false,
            open_files: 0,
        }
    }

    /// Applies the words of a line, or those after a flag.
    pub fn set(&mut self, name: &str, words: &[String]) -> Result<(), String> {
        if name.eq_ignore_ascii_case("include") {
            let pattern = only_word(words).map_err(|reason| format!("{name}: {reason}"))?;
            // As in Redis, it starts at the `dir` of the lines before it.
            return self.include(&self.settings.dir.join(pattern));
        }
        let setting = Setting::named(name).ok_or_else(|| unknown(name))?;
        if words.is_empty() && setting.field != "save" {
            return Err(format!("{name} needs a value"));
        }
        self.apply(setting, words).map_err(|reason| {
            let has_comment = words.iter().skip(1).any(|word| word == "#");
            let hint = if has_comment {
                ". A comment needs a line of its own"
            } else {
                ""
            };
            format!("{name}: {reason}{hint}")
        })
    }

    fn apply(&mut self, setting: &Setting, words: &[String]) -> Result<(), String> {
        let mut value = (setting.text_of)(words)?;
        let adds = setting.field == "save" && std::mem::replace(&mut self.has_save_rules, true);
        if adds && !value.is_empty() {
            value = format!("{} {value}", setting.get(self.settings));
        }
        setting.set(self.settings, &value)
    }

    /// The error names the file and the line.
    pub fn read_file(&mut self, path: &Path) -> Result<(), String> {
        self.settings.file = std::path::absolute(path).ok();
        self.read_nested(path)
    }

    fn read_nested(&mut self, path: &Path) -> Result<(), String> {
        let text =
            read_text(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        self.read_lines(path, &text)
    }

    pub(super) fn read_lines(&mut self, path: &Path, text: &[u8]) -> Result<(), String> {
        self.open_files += 1;
        for (number, line) in (1..).zip(text.split(|&byte| byte == b'\n')) {
            self.read_line(line)
                .map_err(|reason| format!("{}:{number}: {reason}", path.display()))?;
        }
        self.open_files -= 1;
        Ok(())
    }

    fn read_line(&mut self, line: &[u8]) -> Result<(), String> {
        let words = words_of(line)?;
        match words.as_slice() {
            [] => Ok(()),
            [name, words @ ..] => self.set(name, words),
        }
    }

    /// The last part of the path may be a glob pattern.
    fn include(&mut self, path: &Path) -> Result<(), String> {
        if self.open_files > MAX_INCLUDE_DEPTH {
            return Err(format!("includes nest more than {MAX_INCLUDE_DEPTH} deep"));
        }
        let pattern = path.file_name().unwrap_or_default().as_encoded_bytes();
        if glob::literal_prefix(pattern) == pattern {
            return self.read_nested(path);
        }
        let folder = path.with_file_name(".");
        let entries =
            fs::read_dir(&folder).and_then(|entries| entries.collect::<io::Result<Vec<_>>>());
        let entries =
            entries.map_err(|error| format!("cannot read {}: {error}", folder.display()))?;
        let matching: BTreeSet<PathBuf> = (entries.iter())
            .filter(|entry| glob::matches(pattern, entry.file_name().as_encoded_bytes()))
            .map(fs::DirEntry::path)
            .collect();
        matching.iter().try_for_each(|path| self.read_nested(path))
    }
}

/// The bytes of a text file, without its byte order mark, and with `\n` for each line end.
pub(crate) fn read_text(path: &Path) -> io::Result<Vec<u8>> {
    let mut text = Vec::new();
    io::copy(
        &mut io::Read::take(fs::File::open(path)?, MAX_FILE_BYTES),
        &mut text,
    )?;
    match text.as_slice() {
        _ if text.len() as u64 == MAX_FILE_BYTES => Err(io::Error::other("it is over 16 MB")),
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [_, 0, ..] | [0, ..] => {
            Err(io::Error::other("it is UTF-16; save it as UTF-8"))
        }
        all => {
            let lines = all
                .strip_prefix(BYTE_ORDER_MARK)
                .unwrap_or(all)
                .split(|&byte| byte == b'\n');
            let lines = lines.flat_map(|line| line.trim_ascii_end().split(|&byte| byte == b'\r'));
            Ok(lines.collect::<Vec<_>>().join(&b'\n'))
        }
    }
}

pub(super) fn words_of(line: &[u8]) -> Result<Vec<String>, String> {
    if line.trim_ascii_start().starts_with(b"#") {
        return Ok(Vec::new());
    }
    let words = split_arguments(line).ok_or("a quote is unclosed, or runs into the next word")?;
    words
        .into_iter()
        .map(|word| String::from_utf8(word).map_err(|_| "the line is not UTF-8".into()))
        .collect()
}

fn unknown(name: &str) -> String {
    let name = name.to_lowercase();
    let known = Setting::all().flat_map(Setting::names);
    let nearest = known.min_by_key(|known| strsim::damerau_levenshtein(&name, known));
    match nearest
        .filter(|nearest| strsim::damerau_levenshtein(&name, nearest) <= 1 + name.len() / 3)
    {
        Some(nearest) => format!("unknown setting {name:?}; did you mean {nearest:?}?"),
        None => format!("unknown setting {name:?}; `minium --help` lists them"),
    }
}
