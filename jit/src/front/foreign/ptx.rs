//! Reads the kernel entries of a PTX module.

use petrary_target::layout::{MemoryRole, MemoryUse};

use super::{Interface, UNKNOWN_ELEMENT};
use crate::ir::{Element, KernelParamKind, Number, Space};

/// Splits PTX into words and single punctuation characters, skipping comments and strings.
fn tokens(mut text: &str) -> impl Iterator<Item = &str> {
    let is_word = |c: char| c.is_ascii_alphanumeric() || "_$%".contains(c);
    std::iter::from_fn(move || {
        loop {
            text = text.trim_start();
            let skipped = [("//", "\n"), ("/*", "*/"), ("\"", "\"")]
                .into_iter()
                .find(|(open, _)| text.starts_with(open));
            let Some((open, close)) = skipped else { break };
            text = text[open.len()..].split_once(close).map_or("", |(_, rest)| rest);
        }
        let first = text.chars().next()?;
        let rest = &text[first.len_utf8()..];
        let rest =
            if is_word(first) || first == '.' { rest.trim_start_matches(is_word) } else { rest };
        std::mem::replace(&mut text, rest).strip_suffix(rest)
    })
}

pub fn is_ptx(code: &[u8]) -> bool {
    let start = String::from_utf8_lossy(&code[..code.len().min(1 << 16)]);
    let first_token = tokens(start.trim_start_matches('\u{feff}')).next();
    first_token == Some(".version")
}

/// Returns the interface of each entry, or `None` if the code is not PTX.
pub fn read(code: &[u8]) -> Option<Result<Vec<Interface>, String>> {
    if !is_ptx(code) {
        return None;
    }
    Some(entries(&String::from_utf8_lossy(code)))
}

fn entries(text: &str) -> Result<Vec<Interface>, String> {
    let all: Vec<_> = tokens(text).collect();
    if !all.windows(2).any(|pair| pair == [".address_size", "64"]) {
        return Err("it lacks `.address_size 64`".into());
    }
    let after = |word: &'static str| {
        (0..all.len()).filter(|&at| all[at] == word).map(|at| &all[at + 1..]).collect::<Vec<_>>()
    };
    let sized_by_launch: Vec<_> = after(".extern")
        .into_iter()
        .filter(|rest| rest.first() == Some(&".shared"))
        .filter_map(declared_name)
        .collect();
    let shared_in = |rest: &[&str]| {
        body(rest)
            .iter()
            .find_map(|token| sized_by_launch.iter().find(|name| *name == token).copied())
    };
    let in_functions = after(".func").into_iter().find_map(shared_in);
    let has_variables =
        all.windows(2).any(|pair| pair[1] == ".global" && may_precede_declaration(pair[0]));
    let entry = |rest: &[&str]| {
        let mut interface = signature(rest)?;
        if has_variables {
            // The variables live in the driver's module. Marking the program's data as used keeps
            // launches in order.
            interface.layout.uses.push((MemoryRole::Data, MemoryUse { reads: true, writes: true }));
        }
        if let Some(name) = shared_in(rest).or(in_functions) {
            interface.add_param(
                name,
                ".extern .shared".into(),
                KernelParamKind::Local(UNKNOWN_ELEMENT),
                false,
            );
            interface.layout.dynamic_local = true;
        }
        Ok(interface)
    };
    after(".entry").into_iter().filter(|rest| !body(rest).is_empty()).map(entry).collect()
}

/// Returns whether a state space after `token` starts a declaration. State spaces also follow an
/// instruction's name, its other modifiers, and a parameter's `.ptr`.
fn may_precede_declaration(token: &str) -> bool {
    let is_name = token.starts_with(|c: char| c.is_ascii_alphabetic() || c == '.');
    !is_name || [".visible", ".weak", ".common", ".extern"].contains(&token)
}

fn declared_name<'a>(declaration: &[&'a str]) -> Option<&'a str> {
    declaration
        .iter()
        .copied()
        .find(|token| token.starts_with(|c: char| c.is_ascii_alphabetic() || "_$%".contains(c)))
}

/// Returns the tokens of the function body that `rest` leads to, which are none for a declaration.
fn body<'a, 'b>(rest: &'a [&'b str]) -> &'a [&'b str] {
    let start =
        rest.iter().position(|&token| token == "{" || token == ";").filter(|&at| rest[at] == "{");
    let rest = &rest[start.unwrap_or(rest.len())..];
    let mut depth = 0;
    for (index, &token) in rest.iter().enumerate() {
        depth += i32::from(token == "{") - i32::from(token == "}");
        if depth == 0 {
            return &rest[..index];
        }
    }
    rest
}

fn signature(rest: &[&str]) -> Result<Interface, String> {
    let head = rest.split(|&token| token == "{").next().unwrap_or_default();
    let mut interface = Interface::new(head.first().ok_or("an entry has no name")?);
    let params = match head.get(1) {
        Some(&"(") => head.split(|&token| token == ")").next().unwrap_or_default(),
        _ => &[],
    };
    let mut end = 0u32;
    for declaration in params.split(|&token| token == ".param").skip(1) {
        let unknown = || {
            format!(
                "`{}` has a parameter that is not understood: {}",
                head[0],
                declaration.join(" ")
            )
        };
        let (name, kind, size, align) = param(declaration).ok_or_else(unknown)?;
        let offset = end.checked_next_multiple_of(align).ok_or_else(unknown)?;
        end = offset.checked_add(size).ok_or_else(unknown)?;
        let words = declaration.iter().take_while(|&&token| token != name);
        interface.add_field(name, words.copied().collect::<Vec<_>>().join(" "), kind, offset, size);
    }
    if let Some(at) = head.iter().position(|&token| token == ".reqntid") {
        let mut sizes = head[at + 1..]
            .iter()
            .filter(|&&token| token != ",")
            .map_while(|token| token.parse().ok());
        let sizes: Vec<u32> = sizes.by_ref().take(3).collect();
        interface.signature.required_group_size =
            Some([0, 1, 2].map(|d| sizes.get(d).copied().unwrap_or(1)));
    }
    Ok(interface)
}

/// Parses a parameter's declaration into its name, kind, size and alignment.
fn param<'a>(declaration: &[&'a str]) -> Option<(&'a str, KernelParamKind, u32, u32)> {
    let number_after = |word| {
        declaration.windows(2).find(|pair| pair[0] == word).map(|pair| pair[1].parse::<u32>().ok())
    };
    let typed = |token: &&'a str| {
        token
            .strip_prefix('.')?
            .split_at_checked(1)
            .and_then(|(class, bits)| Some((class, bits.parse::<u32>().ok()?)))
    };
    let name = declared_name(declaration)?;
    let (class, bits) = declaration.iter().find_map(typed)?;
    if declaration.contains(&".ptr") {
        let is_global =
            bits == 64 && !declaration.contains(&".shared") && !declaration.contains(&".local");
        return is_global.then_some((
            name,
            KernelParamKind::Buffer(Space::Global, UNKNOWN_ELEMENT),
            8,
            8,
        ));
    }
    let size =
        (bits / 8).checked_mul(number_after("[").unwrap_or(Some(1))?).filter(|&size| size > 0)?;
    let align =
        number_after(".align").unwrap_or(Some(bits / 8)).filter(|align| align.is_power_of_two())?;
    let element = match Number::from_name(&format!("{}{bits}", class.replace('s', "i"))) {
        Some(number) if size == bits / 8 => Element::Numbers(number, 1),
        _ => Element::Opaque { size: size.into(), align },
    };
    Some((name, KernelParamKind::Value(element), size, align))
}
