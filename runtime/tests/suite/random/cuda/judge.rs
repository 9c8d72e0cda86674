//! g++, which runs the same programs on the host.

use std::fmt::Write;
use std::process::Command;

use super::{PRELUDE, THREADS, input_of, statements};

/// Returns the words that each program stores, or `None` if there is no g++.
pub fn run(programs: &[(u64, String)]) -> Option<Vec<Vec<u32>>> {
    let words = THREADS * statements();
    let mut source = format!(
        "#include <stdio.h>\n#define __device__\n#define THREADS {THREADS}\n\
         struct {{ unsigned x; }} threadIdx;\n{PRELUDE}"
    );
    let mut calls = String::new();
    for (seed, program) in programs {
        source += program;
        for thread in 0..THREADS {
            let input = input_of(*seed, thread);
            let first_word = thread * statements();
            writeln!(
                calls,
                "digests[threadIdx.x = {thread}] = 0; \
                 seed_{seed}::run({input}, out + {first_word});"
            )
            .unwrap();
        }
        calls += "fwrite(out, sizeof out, 1, stdout);\n";
    }
    writeln!(source, "int main() {{\nunsigned out[{words}];\n{calls}}}").unwrap();

    let mut folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("random.cpp");
    let executable = folder.path().join("random");
    std::fs::write(&file, source).unwrap();
    // `-pedantic` turns off g++'s own way to settle ambiguous calls. The sanitizer shows that the
    // programs have no undefined behaviour, and needs no library if it only traps.
    let options = "-std=c++17 -pedantic -w -fsigned-char -fsanitize=undefined \
                   -fsanitize-undefined-trap-on-error";
    let mut compiler = Command::new("g++");
    compiler.args(options.split_whitespace()).arg(&file).arg("-o").arg(&executable);
    let mut output = compiler.output().ok()?;
    if output.status.success() {
        output = Command::new(&executable).output().unwrap();
    }
    if !output.status.success() {
        folder.disable_cleanup(true);
        let messages = String::from_utf8_lossy(&output.stderr);
        panic!("the judge failed on {} with {}\n{messages}", file.display(), output.status);
    }
    Some(output.stdout.chunks(4 * words).map(super::words_of).collect())
}
