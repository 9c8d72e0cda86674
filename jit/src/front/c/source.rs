//! Decodes source files, and maps a position back to a file, a line and a column.

use std::borrow::Cow;
use std::rc::Rc;

use crate::diagnostic::Location;

/// A range of source bytes. All the files of a program share one range of positions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SourceSpan {
    pub start: u32,
    pub len: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileId(usize);

pub struct SourceFile {
    pub name: Rc<str>,
    /// The text with `\n` for every line end, trigraphs replaced and continued lines joined. It
    /// ends in `\n`.
    pub text: Rc<[u8]>,
    /// The position of the first byte.
    pub base: u32,
    /// The offset in `text` of each physical line.
    line_starts: Vec<u32>,
    /// The `#line` directives, in order.
    renumberings: Vec<Renumbering>,
}

struct Renumbering {
    first_line: usize,
    number: u32,
    name: Rc<str>,
}

/// A position as a file name, a line and a column, after any `#line`.
pub struct SourcePosition<'a> {
    pub file: &'a Rc<str>,
    pub line: u32,
    /// The column in bytes, counted from 1.
    pub column: u32,
}

#[derive(Default)]
pub struct Sources {
    files: Vec<SourceFile>,
    /// Whether some file had undecodable bytes, which became U+FFFD. They are allowed only in
    /// comments.
    pub has_undecodable_bytes: bool,
    /// Whether the files that are added now keep their trigraphs, as in C++17.
    pub keeps_trigraphs: bool,
}

impl Sources {
    /// Adds a file: UTF-8, or UTF-16 with a byte-order mark. The error says why it cannot be read.
    pub fn add(&mut self, name: &str, bytes: &[u8]) -> Result<FileId, String> {
        let (decoded, _, has_undecodable_bytes) = encoding_rs::UTF_8.decode(bytes);
        self.has_undecodable_bytes |= has_undecodable_bytes;
        // C programs count a string's NUL in its length, and DOS ended files with Ctrl-Z.
        let bytes = decoded.trim_end_matches(['\0', '\x1a']).as_bytes();
        if bytes.iter().take(2).any(|&byte| byte == 0) {
            return Err(format!(
                "`{name}` has NUL bytes from its start, as UTF-32 and UTF-16 without a byte-order \
                 mark do; save it as UTF-8"
            ));
        }
        let base = self.files.last().map_or(0, |file| file.base + file.text.len() as u32);
        if i32::try_from(base as usize + bytes.len()).is_err() {
            return Err(format!("`{name}` exceeds the limit of 2 GiB of source"));
        }
        let (text, line_starts) = join_lines(bytes, self.keeps_trigraphs);
        self.files.push(SourceFile {
            name: name.into(),
            text: text.into(),
            base,
            line_starts,
            renumberings: Vec::new(),
        });
        Ok(FileId(self.files.len() - 1))
    }

    pub fn file(&self, id: FileId) -> &SourceFile {
        &self.files[id.0]
    }

    /// Gives the line after the one that holds `position` a number, and perhaps a file name.
    pub fn renumber(&mut self, position: u32, number: u32, name: Option<&str>) {
        let name = name.map_or_else(|| self.resolve_position(position).file.clone(), Rc::from);
        let (file, line) = self.find(position);
        let renumberings = &mut self.files[file].renumberings;
        // A file that is included again repeats its directives.
        if renumberings.last().is_none_or(|last| last.first_line <= line) {
            renumberings.push(Renumbering { first_line: line + 1, number, name });
        }
    }

    pub fn resolve_position(&self, position: u32) -> SourcePosition<'_> {
        let (file, line) = self.find(position);
        let file = &self.files[file];
        let column = position - file.base - file.line_starts[line] + 1;
        match file.renumberings[..file.renumberings.partition_point(|r| r.first_line <= line)]
            .last()
        {
            Some(r) => SourcePosition {
                file: &r.name,
                line: r.number.saturating_add((line - r.first_line) as u32),
                column,
            },
            None => SourcePosition { file: &file.name, line: line as u32 + 1, column },
        }
    }

    pub fn locate(&self, span: SourceSpan) -> Location {
        let resolved = self.resolve_position(span.start);
        let (file, line) = self.find(span.start);
        let file = &self.files[file];
        let end = file.line_starts.get(line + 1).map_or(file.text.len(), |&next| next as usize);
        let text = &file.text[file.line_starts[line] as usize..end];
        let (before, after) = text.split_at(text.len().min(resolved.column as usize - 1));
        let marked = &after[..after.len().min(span.len as usize)];
        Location {
            file: resolved.file.to_string(),
            line: resolved.line,
            column: lossy_text(before).chars().count() as u32 + 1,
            excerpt: Some(lossy_text(text).trim_end().to_owned()),
            width: lossy_text(marked).chars().count().max(1) as u32,
        }
    }

    /// Returns the indices of the file and the line that hold a position.
    fn find(&self, position: u32) -> (usize, usize) {
        let index = self.files.partition_point(|file| file.base <= position) - 1;
        let file = &self.files[index];
        (index, file.line_starts.partition_point(|&start| start <= position - file.base) - 1)
    }
}

/// Converts source bytes, or the value of a literal, to text for a message.
pub fn lossy_text(bytes: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(bytes)
}

/// Runs C's first two translation phases: replaces trigraphs and joins continued lines. Also
/// returns where each physical line starts.
fn join_lines(mut rest: &[u8], keeps_trigraphs: bool) -> (Vec<u8>, Vec<u32>) {
    let mut text = Vec::with_capacity(rest.len() + 1);
    let mut line_starts = vec![0];
    while !rest.is_empty() {
        let end = memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
        let start = text.len();
        if keeps_trigraphs {
            text.extend_from_slice(&rest[..end]);
        } else {
            push_line(&mut text, &rest[..end]);
        }
        let kept = start + text[start..].trim_ascii_end().len();
        if kept > start && text[kept - 1] == b'\\' {
            text.truncate(kept - 1);
        } else {
            text.push(b'\n');
        }
        rest = &rest[end..];
        rest = rest.strip_prefix(b"\r\n").or(rest.get(1..)).unwrap_or_default();
        if !rest.is_empty() {
            line_starts.push(text.len() as u32);
        }
    }
    if text.last() != Some(&b'\n') {
        text.push(b'\n');
    }
    (text, line_starts)
}

fn push_line(text: &mut Vec<u8>, mut line: &[u8]) {
    while let Some(mark) = memchr::memchr(b'?', line) {
        text.extend_from_slice(&line[..mark]);
        let trigraph = match line[mark..] {
            [_, b'?', third, ..] => b"=(/)'<!>-".iter().position(|&known| known == third),
            _ => None,
        };
        text.push(trigraph.map_or(b'?', |index| b"#[\\]^{|}~"[index]));
        line = &line[mark + if trigraph.is_some() { 3 } else { 1 }..];
    }
    text.extend_from_slice(line);
}
