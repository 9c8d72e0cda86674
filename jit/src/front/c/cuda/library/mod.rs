//! CUDA's device library, as CUDA C that is read only when a program uses one of its names.
//!
//! # Adding a function
//!
//! Write it in the `.cuh` file that fits. The build script (`jit/build/`) cuts each file into
//! *sections* at the blank lines outside braces, and indexes them by the names that they declare.
//! The parser reads a section the first time that one of those names is looked up.
//!
//! - There is no preprocessor, and every function is a device function.
//! - Keep a class's operators in its section, since nothing looks an operator up by name.
//! - `__builtin("row", ...)` calls a row of [`crate::builtins`].
//! - `__attribute__((unavailable("cause; remedy")))` refuses a name where a kernel reaches it.
//! - A line `namespace N {` that stands alone covers the sections up to `} // namespace`.
//!
//! # Tables
//!
//! A comment that starts with `//@` is a table, which repeats text with each row's cells in place
//! of the columns' names. A line that ends with a semicolon continues on the next.
//!
//! ```text
//! //@ T, suffix = float, f; double,
//! //@ name = sin; cos
//! ${T} ${name}${suffix}(${T} x) { return __builtin("${name}", x); }
//! ```
//!
//! Several tables give every combination, here `sinf`, `cosf`, `sin` and `cos`. A table at the
//! start of a section makes a section of each copy. One further in repeats the next declaration.
//! One that stands alone applies to all later sections of its file, up to the next such table.

/// The text of all sections.
static TEXT: &str = include_str!(concat!(env!("OUT_DIR"), "/library.cuh"));

// `FILES` has the files' names. `SECTIONS` has each section's file, start and end. `NAMES` has the
// start and end of each name and its section, in the order of the names.
include!(concat!(env!("OUT_DIR"), "/library.rs"));

/// Some declarations of the library, which are read together.
#[derive(Clone, Copy)]
pub struct Section {
    /// A number that no other section has.
    pub id: u32,
    /// The name of the section's file, for messages.
    pub file: &'static str,
    pub text: &'static str,
}

fn text(start: u32, end: u32) -> &'static str {
    &TEXT[start as usize..end as usize]
}

fn section(id: u32) -> Section {
    let (file, start, end) = SECTIONS[id as usize];
    Section { id, file: FILES[usize::from(file)], text: text(start, end) }
}

/// Returns the sections that declare this identifier in some namespace.
pub fn sections(name: &[u8]) -> impl Iterator<Item = Section> + use<> {
    let first = NAMES.partition_point(|&(start, end, _)| text(start, end).as_bytes() < name);
    let is_match = |&&(start, end, _): &&(u32, u32, u32)| text(start, end).as_bytes() == name;
    let count = NAMES[first..].iter().take_while(is_match).count();
    NAMES[first..first + count].iter().map(|&(_, _, id)| section(id))
}

#[cfg(test)]
mod tests {
    use std::fmt::Write;
    use std::path::Path;

    use petrary_target::target::{CodeFormat, TargetSpec};

    use super::*;
    use crate::front::c::{Includes, translate};

    struct NoFiles;

    impl Includes for NoFiles {
        fn read(&mut self, _: &Path) -> std::io::Result<Option<Vec<u8>>> {
            Ok(None)
        }
    }

    /// Returns the name and the parameters of each function in a section that is no template, and
    /// is in the global namespace.
    fn plain_functions(text: &str) -> Vec<(&str, &str)> {
        let mut functions = Vec::new();
        let mut depth = 0;
        let mut follows_header = false;
        for line in text.lines() {
            if depth == 0
                && !follows_header
                && !["template", "struct", "namespace"].iter().any(|word| line.starts_with(word))
                && let Some((head, _)) = line.split_once(") {")
                && let Some((start, parameters)) = head.split_once('(')
                && !start.contains("operator")
            {
                functions.push((start.rsplit([' ', '*', '&']).next().unwrap(), parameters));
            }
            follows_header = line.starts_with("template") && line.ends_with('>');
            depth += line.matches('{').count();
            depth -= line.matches('}').count();
        }
        functions
    }

    /// Returns an argument for a parameter, which is read from the pointer `p`.
    fn argument(parameter: &str) -> String {
        let declaration = parameter.split('=').next().unwrap().trim();
        let ty = match declaration.rfind([' ', '*', '&']) {
            Some(at) if !declaration.ends_with(" int") => &declaration[..=at],
            _ => declaration,
        };
        format!("*({} *)p", ty.trim_end_matches('&'))
    }

    #[test]
    fn every_plain_function_is_indexed_and_compiles() {
        let mut source = String::new();
        let mut count = 0;
        for section in (0..SECTIONS.len() as u32).map(section) {
            for (name, parameters) in plain_functions(section.text) {
                assert!(sections(name.as_bytes()).any(|it| it.id == section.id), "{name}");
                let arguments = parameters.split_terminator(',').map(argument).collect::<Vec<_>>();
                let arguments = arguments.join(", ");
                writeln!(source, "__global__ void k{count}(char *p) {{ {name}({arguments}); }}")
                    .unwrap();
                count += 1;
            }
        }
        assert!(count > 1000, "only {count} functions were found");
        let target = TargetSpec { f64: true, ..TargetSpec::modest(CodeFormat::OpenClC) };
        match translate("all.cu", source.as_bytes(), "-x cu", &target, &mut NoFiles) {
            Ok(translation) => _ = crate::ir::verify(&translation.module).unwrap(),
            Err(errors) => {
                panic!("{}", String::from_iter(errors.iter().map(|it| format!("{it}\n"))))
            }
        }
    }
}
