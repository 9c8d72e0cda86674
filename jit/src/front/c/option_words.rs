//! Splits build options into words.
//!
//! Single and double quotes group words, as in a shell. Other OpenCL platforms pass single quotes
//! on to the compiler, so a character constant in the value of a `-D` keeps its quotes. A backslash
//! escapes only a quote or a space, so that Windows paths survive.

use crate::diagnostic::Diagnostic;

pub fn split(text: &str) -> Result<Vec<String>, Diagnostic> {
    let mut words: Vec<String> = Vec::new();
    let mut rest = text.trim_end_matches('\0').trim_start();
    while !rest.is_empty() {
        let follows_define = words.last().is_some_and(|last| last == "-D");
        words.push(take_word(&mut rest, follows_define)?);
        rest = rest.trim_start();
    }
    Ok(words)
}

/// Removes the first word from `rest`, and returns it unquoted.
fn take_word(rest: &mut &str, follows_define: bool) -> Result<String, Diagnostic> {
    let is_define = follows_define || rest.starts_with("-D");
    let mut word = String::new();
    let mut quote = None;
    // Whether the position is past a define's `=`. An `=` within quotes does not count, because
    // `Source::define` quotes the whole definition.
    let mut in_value = false;
    // Whether the position is within `\"...\"`, which is a C string.
    let mut in_string = false;
    while let Some(character) = rest.chars().next() {
        let mut after = &rest[character.len_utf8()..];
        match (character, quote) {
            (_, Some(open)) if character == open => quote = None,
            ('\\', None | Some('"')) if let Some(tail) = after.strip_prefix('"') => {
                word.push('"');
                after = tail;
                in_string = in_value && quote.is_none() && !in_string && tail.contains("\\\"");
            }
            ('\\', None) if after.starts_with(['\'', ' ']) => {
                word.push_str(&after[..1]);
                after = &after[1..];
            }
            (_, Some(_)) => word.push(character),
            ('\'', None) if in_string => word.push(character),
            ('\'', None) if in_value && let Some(length) = character_constant(rest) => {
                word.push_str(&rest[..length]);
                after = &rest[length..];
            }
            // A lone apostrophe belongs to a name, as in `/home/o'brien`.
            ('\'', None) if !word.is_empty() && !after.contains('\'') => word.push(character),
            ('\'' | '"', None) => quote = Some(character),
            _ if character.is_whitespace() && !in_string => break,
            _ => {
                in_value |= is_define && character == '=';
                word.push(character);
            }
        }
        *rest = after;
    }
    match quote {
        Some(open) => Err(Diagnostic::error(format!(
            "the build options open a quote ({open}) and never close it"
        ))),
        None => Ok(word),
    }
}

/// Returns the length of the character constant that starts `text`, if it holds one character or
/// one escape.
fn character_constant(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    let inside = match bytes[1..] {
        [b'\\', b'x' | b'0'..=b'7', ref rest @ ..] => {
            2 + rest.iter().take_while(|byte| byte.is_ascii_hexdigit()).count()
        }
        [b'\\', _, ..] => 2,
        [b'\'', ..] => return None,
        _ => 1,
    };
    (bytes.get(inside + 1) == Some(&b'\'')).then_some(inside + 2)
}
