//! Runs each page's command lines in turn, in a folder that holds the files which the page shows.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use test_support::skip;

use crate::assert_none;
use crate::pages::{self, Example, Page};

/// The folder in which cargo has put the workspace's programs.
fn programs() -> Option<PathBuf> {
    let folder = env::current_exe().unwrap().ancestors().nth(2).unwrap().to_owned();
    if !["petrary", "samples"].iter().all(|name| folder.join(name).exists()) {
        skip("the manual's command lines need `cargo build --workspace`");
        return None;
    }
    Some(folder)
}

fn uses_petrary(line: &str) -> bool {
    line.split_whitespace()
        .find(|word| *word != "$" && !word.contains('='))
        .is_some_and(|word| ["petrary", "./program"].contains(&word))
}

/// Each script, with the lines that it must print. A `console` example has its commands after `$ `.
fn scripts(example: &Example) -> Vec<(String, Vec<&str>)> {
    if example.language == "sh" {
        return vec![(example.code.clone(), Vec::new())];
    }
    let mut scripts: Vec<(String, Vec<&str>)> = Vec::new();
    for line in example.code.lines() {
        match (line.strip_prefix("$ "), scripts.last_mut()) {
            (None, Some((script, _))) if script.ends_with('\\') => *script += &format!("\n{line}"),
            (None, Some((_, printed))) => printed.push(line.trim()),
            (command, _) => scripts.push((command.unwrap_or(line).into(), Vec::new())),
        }
    }
    scripts
}

fn shell(script: &str, folder: &Path, programs: &Path) -> (Option<i32>, String) {
    let path = [programs.to_owned()]
        .into_iter()
        .chain(env::split_paths(&env::var_os("PATH").unwrap()).collect::<Vec<_>>());
    let mut command = Command::new("sh");
    command
        .args(["-ec", &format!("exec 2>&1\n{script}")])
        .current_dir(folder)
        .env("PATH", env::join_paths(path).unwrap());
    command
        .env("HOME", folder)
        .env("PETRARY_CACHE", "on")
        .env("PETRARY_CACHE_DIR", folder.join(".cache"));
    let output = command.env("PETRARY_DEVICE", "cpu").output().unwrap();
    (output.status.code(), String::from_utf8_lossy(&output.stdout).into())
}

/// Returns how many scripts ran, or what went wrong with the first that failed.
fn run(page: &Page, programs: &Path) -> Result<usize, String> {
    let folder = tempfile::tempdir().unwrap();
    let mut count = 0;
    page.save_files(folder.path()).unwrap();
    std::fs::write(folder.path().join("program"), "exec samples saxpy\n").unwrap();
    let run = |script: &str| shell(script, folder.path(), programs);
    run("chmod +x program");
    for example in
        page.examples.iter().filter(|example| ["sh", "console"].contains(&&*example.language))
    {
        let place = format!("{}:{}", page.name, example.line);
        if !example.code.lines().any(uses_petrary)
            || example.flags.iter().any(|flag| flag == "no_run")
        {
            continue;
        }
        let mut needs = example.flags.iter().filter_map(|flag| flag.strip_prefix("needs="));
        if let Some(missing) = needs.find(|name| {
            run(&format!("command -v {name} || python3 -c 'import {name}'")).0 != Some(0)
        }) {
            skip(&format!("{place} needs {missing}"));
            break;
        }
        for (script, lines) in scripts(example) {
            let (status, text) = run(&script);
            let must_fail = lines.iter().any(|line| line.starts_with("error"));
            let mut rest = &*text;
            let is_printed =
                |piece: &str| rest.split_once(piece).inspect(|(_, after)| rest = after).is_some();
            if status != Some(must_fail.into())
                || !lines.iter().flat_map(|line| line.split("...")).all(is_printed)
            {
                return Err(format!(
                    "{place}:\n{script}\nended with status {status:?}, and printed:\n{text}"
                ));
            }
            count += 1;
        }
    }
    Ok(count)
}

#[test]
fn each_command_line_does_what_its_page_says() {
    let Some(programs) = programs() else { return };
    let outcomes = Vec::from_iter(pages::all().unwrap().iter().map(|page| run(page, &programs)));
    assert_none(outcomes.iter().filter_map(|outcome| outcome.clone().err()));
    assert!(outcomes.into_iter().flatten().sum::<usize>() > 0);
}

#[test]
fn a_page_that_is_wrong_is_found_out() {
    let Some(programs) = programs() else { return };
    let run = |language, code| {
        run(&Page::parse("page.md", &format!("```{language}\n{code}\n```")), &programs).ok()
    };
    assert_eq!(
        run(
            "console",
            "$ petrary --version\npetrary ...\n$ petrary run none.cl --global 1\nerror: ...none.cl"
        ),
        Some(2)
    );
    assert_eq!(run("console", "$ petrary --version\nonager"), None);
    assert_eq!(run("sh", "A=1 petrary --no-such-flag\npetrary --version"), None);
}
