//! Prints the processor time and the peak memory of compiling large input, at its usual size and at
//! ten times that.
//!
//! `cargo run --release --example scale [WORD]` measures the inputs that have the word in their
//! name. It reads Linux's `/proc`, in a process for each figure.

#[path = "../tests/front/large.rs"]
mod large;

use std::error::Error;
use std::process::Command;
use std::{env, fs};

use large::{INPUTS, targets};
use petrary_jit::data::ProgramData;
use petrary_jit::front::c::{NoFiles, translate};
use petrary_jit::{compile, ir, with_stack_for};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    match &env::args().skip(1).collect::<Vec<_>>()[..] {
        [input, size, target] => measure(input.parse()?, size.parse()?, target.parse()?),
        [word] => print_table(word),
        _ => print_table(""),
    }
}

fn print_table(word: &str) -> Result<()> {
    let names: Vec<_> = targets().into_iter().map(|(name, _)| name).collect();
    println!("| Input | Size | {} |\n|---|---|{}", names.join(" | "), "---|".repeat(names.len()));
    for (index, input) in INPUTS.iter().enumerate().filter(|(_, input)| input.name.contains(word)) {
        for (name, size) in [(input.name, input.size), ("", 10 * input.size)] {
            print!("| {name} | {size} |");
            for target in 0..names.len() {
                let child = Command::new(env::current_exe()?)
                    .args([index, size, target].map(|n| n.to_string()))
                    .output()?;
                if !child.status.success() {
                    return Err(format!(
                        "{}: {}",
                        child.status,
                        String::from_utf8_lossy(&child.stderr)
                    )
                    .into());
                }
                print!(" {} |", String::from_utf8(child.stdout)?);
            }
            println!();
        }
    }
    Ok(())
}

fn measure(input: usize, size: usize, target: usize) -> Result<()> {
    let source = (INPUTS[input].source)(size);
    let target = targets().swap_remove(target).1;
    let start = processor_milliseconds()?;
    let translation = translate("large.cl", source.as_bytes(), "", &target, &mut NoFiles);
    let module = translation.map_err(|errors| errors[0].to_string())?.module;
    with_stack_for(&module, || -> Result<()> {
        let verified = ir::verify(&module).map_err(|invalid| invalid.to_string())?;
        ProgramData::of(&module)
            .and_then(|_| compile(verified, &[0], &target))
            .map_err(|error| error.to_string())?;
        Ok(())
    })?;
    let time = processor_milliseconds()? - start;
    let status = fs::read_to_string("/proc/self/status")?;
    let peak = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))
        .ok_or("the peak is not known")?;
    print!("{time} ms, {} MiB", first_number(peak)? >> 10);
    Ok(())
}

fn processor_milliseconds() -> Result<u64> {
    // Linux updates the count when the thread yields.
    std::thread::yield_now();
    Ok(first_number(&fs::read_to_string("/proc/self/schedstat")?)? / 1_000_000)
}

fn first_number(text: &str) -> Result<u64> {
    Ok(text.split_whitespace().next().unwrap_or_default().parse()?)
}
