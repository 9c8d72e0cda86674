//! Splits CUDA's device library into sections, and indexes them by the names that they declare.
//! `src/front/c/cuda/library/mod.rs` describes the notation.

use std::fmt::Write;
use std::path::Path;
use std::{fs, io};

use crate::declarations::declared_names;

const TABLE_MARK: &str = "//@";

/// The library's text, and the Rust source of its tables.
pub struct Index {
    pub text: String,
    pub tables: String,
}

/// Reads the `.cuh` files in a folder. The tables hold offsets into one text, since references
/// would have to be relocated whenever a program starts.
pub fn index(folder: &Path) -> io::Result<Index> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        files.push(entry?.file_name().to_string_lossy().into_owned());
    }
    files.retain(|file| file.ends_with(".cuh"));
    files.sort();

    let mut text = String::new();
    let mut sections = Vec::new();
    let mut names = Vec::new();
    for (file_index, file) in files.iter().enumerate() {
        for section in split(&fs::read_to_string(folder.join(file))?) {
            assert!(!section.contains("${"), "no table has this column, in {file}:\n{section}");
            let declared = declared_names(&section);
            assert!(!declared.is_empty(), "nothing would ever read this, in {file}:\n{section}");
            for name in declared {
                let start = text.len() + name.start;
                names.push((section[name.clone()].to_owned(), sections.len(), start));
            }
            sections.push((file_index, text.len(), text.len() + section.len()));
            text += &section;
        }
    }
    names.sort();
    names.dedup_by(|a, b| a.0 == b.0 && a.1 == b.1);
    let names: Vec<_> =
        names.iter().map(|(name, section, start)| (start, start + name.len(), section)).collect();

    let mut tables = String::new();
    writeln!(tables, "static FILES: &[&str] = &{files:?};").unwrap();
    writeln!(tables, "static SECTIONS: &[(u8, u32, u32)] = &{sections:?};").unwrap();
    writeln!(tables, "static NAMES: &[(u32, u32, u32)] = &{names:?};").unwrap();
    Ok(Index { text, tables })
}

/// Returns the sections of a file.
fn split(file: &str) -> Vec<String> {
    let mut sections = Vec::new();
    let mut shared_tables = Vec::new();
    let mut namespaces = Vec::new();
    for paragraph in paragraphs(file) {
        let (tables, body) = leading_tables(&paragraph);
        match body {
            [] => shared_tables = tables,
            [line] if line.starts_with("namespace") && line.ends_with('{') => {
                namespaces.push(*line)
            }
            [line] if line.starts_with("} // namespace") => drop(namespaces.pop()),
            _ => {
                let text = namespaces.concat() + &expand(body) + &"}".repeat(namespaces.len());
                sections.extend(stamp(text, shared_tables.iter().chain(&tables)));
            }
        }
    }
    sections
}

/// Returns the runs of lines between the blank lines that are outside braces, without comments.
fn paragraphs(file: &str) -> Vec<Vec<&str>> {
    let mut paragraphs = vec![Vec::new()];
    let mut depth = 0;
    for line in file.lines().map(str::trim) {
        if line.is_empty() && depth == 0 {
            paragraphs.push(Vec::new());
        } else if line.starts_with(TABLE_MARK) || !(line.is_empty() || line.starts_with("//")) {
            let opens_namespace = line.starts_with("namespace") && line.ends_with('{');
            if !opens_namespace && !line.starts_with("} // namespace") {
                depth += open_braces(line);
            }
            paragraphs.last_mut().unwrap().push(line);
        }
    }
    paragraphs.retain(|paragraph| !paragraph.is_empty());
    paragraphs
}

fn open_braces(line: &str) -> isize {
    line.matches('{').count() as isize - line.matches('}').count() as isize
}

/// Joins lines, and repeats each declaration that has tables before it.
fn expand(mut lines: &[&str]) -> String {
    let mut text = String::new();
    while let [line, rest @ ..] = lines {
        if !line.starts_with(TABLE_MARK) {
            text += line;
            text += "\n";
            lines = rest;
            continue;
        }
        let (tables, rest) = leading_tables(lines);
        let declaration;
        (declaration, lines) = rest.split_at(declaration_length(rest));
        text.extend(stamp(expand(declaration), tables.iter()));
    }
    text
}

/// Returns how many lines the first declaration has.
fn declaration_length(lines: &[&str]) -> usize {
    let mut depth = 0;
    for (index, line) in lines.iter().enumerate() {
        depth += open_braces(line);
        if depth == 0 && line.ends_with([';', '}']) {
            return index + 1;
        }
    }
    panic!("a table has no declaration after it: {lines:?}")
}

struct Table {
    /// The placeholder of each column, as in `${T}`.
    placeholders: Vec<String>,
    rows: Vec<Vec<String>>,
}

/// Returns the tables at the start of some lines, and the lines after them.
fn leading_tables<'a, 'text>(lines: &'a [&'text str]) -> (Vec<Table>, &'a [&'text str]) {
    let count = lines.iter().take_while(|line| line.starts_with(TABLE_MARK)).count();
    let mut tables = Vec::new();
    let mut text = String::new();
    for line in &lines[..count] {
        text += &line[TABLE_MARK.len()..];
        if !line.ends_with(';') {
            tables.push(parse_table(&text));
            text.clear();
        }
    }
    assert!(text.is_empty(), "a table ends with a semicolon: {text}");
    (tables, &lines[count..])
}

fn parse_table(text: &str) -> Table {
    let (columns, rows) = text.split_once('=').expect("a table has `=` after its columns' names");
    let placeholders: Vec<_> = cells(columns).iter().map(|name| format!("${{{name}}}")).collect();
    let rows: Vec<_> = rows.split(';').map(cells).collect();
    assert!(rows.iter().all(|row| row.len() == placeholders.len()), "uneven rows: {text}");
    Table { placeholders, rows }
}

/// Splits a row at the commas that are outside parentheses and strings.
fn cells(row: &str) -> Vec<String> {
    let mut depth = 0;
    let mut is_in_string = false;
    let is_separator = |character| {
        is_in_string ^= character == '"';
        depth += i32::from(character == '(') - i32::from(character == ')');
        character == ',' && depth == 0 && !is_in_string
    };
    row.split(is_separator).map(|cell| cell.trim().to_owned()).collect()
}

/// Returns a copy of `text` for each choice of one row from each table. A cell may use the columns
/// of the tables before its own, so the last table is filled in first.
fn stamp<'a>(text: String, tables: impl DoubleEndedIterator<Item = &'a Table>) -> Vec<String> {
    tables.rev().fold(vec![text], |texts, table| {
        let fill = |text: &String, row: &[String]| {
            let columns = table.placeholders.iter().zip(row);
            columns.fold(text.clone(), |text, (placeholder, cell)| text.replace(placeholder, cell))
        };
        table.rows.iter().flat_map(|row| texts.iter().map(|text| fill(text, row))).collect()
    })
}
