//! The manual's kernels, command lines and links. `docs/contributing.md` has the rules.

#[cfg(unix)]
mod commands;
mod layers;
mod pages;

use pages::Page;
use petrary::{Device, Source};

fn assert_none(faults: impl Iterator<Item = String>) {
    let faults = Vec::from_iter(faults);
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

#[test]
fn each_example_in_opencl_c_compiles() {
    let device = Device::open("cpu").unwrap();
    let mut kernels = 0;
    for page in pages::all().unwrap() {
        let folder = tempfile::tempdir().unwrap();
        page.save_files(folder.path()).unwrap();
        for example in page.examples.iter().filter(|example| example.language == "c") {
            let source = Source::new(format!("{}:{}", page.name, example.line), &example.code);
            let options = example.flags.iter().filter(|flag| flag.starts_with('-'));
            let source = options
                .fold(source.options("-cl-std=CL3.0"), |source, option| source.options(option));
            let program = device.build(&source.include_folder(&folder));
            let compiled =
                program.and_then(|program| program.warm().map(|()| program.kernel_names().len()));
            if example.flags.iter().any(|flag| flag == "compile_fail") {
                assert!(compiled.is_err(), "{}:{} compiles", page.name, example.line);
            } else {
                kernels += compiled.unwrap();
            }
        }
    }
    assert!(kernels > 0);
}

fn anchor(heading: &str) -> String {
    heading
        .to_lowercase()
        .replace(' ', "-")
        .replace(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter), "")
}

fn leads_somewhere(link: &str, from: &Page, all: &[Page]) -> bool {
    let (file, heading) = link.split_once('#').unwrap_or((link, ""));
    let own = pages::root().join(&from.name);
    let Ok(path) = if file.is_empty() { own } else { own.with_file_name(file) }.canonicalize()
    else {
        return false;
    };
    let page =
        all.iter().find(|page| pages::root().join(&page.name).canonicalize().unwrap() == path);
    heading.is_empty()
        || page.is_some_and(|page| page.headings.iter().any(|text| anchor(text) == heading))
}

#[test]
fn each_link_leads_to_a_file_and_its_heading() {
    let all = pages::all().unwrap();
    let links = all.iter().flat_map(|page| page.links.iter().map(move |link| (page, link)));
    let broken =
        links.filter(|(page, link)| !link.contains("://") && !leads_somewhere(link, page, &all));
    assert_none(broken.map(|(page, link)| format!("{}: {link} leads nowhere", page.name)));
    assert_eq!(
        ["#limits", "#none", "none.md"].map(|link| leads_somewhere(link, &all[0], &all)),
        [true, false, false]
    );
}

#[test]
fn the_readme_lists_every_page() {
    let all = pages::all().unwrap();
    let unlisted = all[1..].iter().filter(|page| !all[0].links.contains(&page.name));
    assert_none(unlisted.map(|page| format!("the README has no link to {}", page.name)));
}

#[test]
fn each_path_into_the_source_exists() {
    let folders = [".ci/", "benches/", "drivers/", "jit/", "runtime/", "samples/"];
    let mut paths = Vec::new();
    for page in pages::all().unwrap() {
        // A span may be a command line, which starts with its script.
        for word in page.code_spans.iter().filter_map(|span| span.split(' ').next()) {
            if folders.iter().any(|folder| word.starts_with(folder)) {
                paths.push((page.name.clone(), word.to_owned()));
            }
        }
    }
    assert!(!paths.is_empty());
    let missing = paths.iter().filter(|(_, path)| !pages::root().join(path).exists());
    assert_none(missing.map(|(page, path)| format!("{page}: there is no {path}")));
}
