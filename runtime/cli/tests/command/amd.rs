//! Checks the machine code that AMD's compiler generates from Petrary's SPIR-V. Mesa's RADV can
//! compile for a GPU that is not installed, but runs nothing.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use crate::vulkan_mock::{MOCKED, folder_with_mock};
use crate::{Folder, Outcome, skip};

const DRIVER: &str = "/usr/share/vulkan/icd.d/radeon_icd.x86_64.json";
const RDNA_1: &str = "navi10";
const RDNA_2: &str = "navi21";

fn folder_for_amd() -> Option<Folder> {
    if !Path::new(DRIVER).exists() {
        skip("Mesa's driver for AMD's GPUs is not installed");
        return None;
    }
    folder_with_mock()
}

/// Returns a command that compiles the files which the caller appends as arguments.
fn warm(folder: &Folder, family: &str, options: &str) -> Command {
    let amd = format!("VK_DRIVER_FILES={DRIVER} RADV_FORCE_FAMILY={family} RADV_DEBUG=nocache");
    let mut command =
        folder.command(&format!("{MOCKED} MOCK=idle {amd} petrary warm --device vulkan"));
    command.arg(format!("--options={options}"));
    command
}

/// Returns the names of the instructions for `x[0] = expression`, where `x` points to the given
/// type.
fn instructions(
    folder: &Folder,
    family: &str,
    options: &str,
    ty: &str,
    expression: &str,
) -> Vec<String> {
    let text =
        format!("kernel void k(global {ty} *x) {{ x += get_global_id(0); x[0] = {expression}; }}");
    folder.write("k.cl", text);
    let output = warm(folder, family, options)
        .arg("k.cl")
        .env("RADV_DEBUG", "shaders,nocache")
        .output()
        .unwrap();
    let outcome = Outcome::from(output);
    assert_eq!(outcome.status, Some(0), "{outcome:#?}");
    let (_, listing) =
        outcome.stderr.split_once("\ndisasm:").unwrap_or_else(|| panic!("{outcome:#?}"));
    // The variant for large launches follows the general code.
    listing
        .lines()
        .take_while(|line| !line.starts_with("shader:"))
        .filter_map(|line| Some(line.split_whitespace().next()?.to_owned()))
        .collect()
}

fn count(instructions: &[String], start: &str) -> usize {
    instructions.iter().filter(|name| name.starts_with(start)).count()
}

#[test]
fn it_takes_every_case() {
    let Some(folder) = folder_for_amd() else { return };
    let mut by_options = BTreeMap::<String, Vec<_>>::new();
    for entry in fs::read_dir("../tests/cases").unwrap() {
        let path = entry.unwrap().path().canonicalize().unwrap();
        let text = fs::read_to_string(&path).unwrap();
        if path.extension() == Some("cl".as_ref()) && !text.contains("// expect: error") {
            let options = text.lines().find_map(|line| line.strip_prefix("// options: "));
            by_options.entry(options.unwrap_or_default().into()).or_default().push(path);
        }
    }
    assert!(by_options.values().flatten().count() > 40);
    for (options, paths) in by_options {
        let outcome = Outcome::from(warm(&folder, RDNA_2, &options).args(paths).output().unwrap());
        assert_eq!(outcome.status, Some(0), "{outcome:#?}");
    }
}

#[test]
fn doubles_are_divided_without_its_approximations() {
    let Some(folder) = folder_for_amd() else { return };
    let code = instructions(&folder, RDNA_2, "", "double", "sqrt(x[1]) / x[2]");
    for approximation in ["v_rcp_f64", "v_sqrt_f64", "v_rsq_f64"] {
        assert_eq!(count(&code, approximation), 0, "{code:?}");
    }
    assert!(count(&code, "v_rcp_f32") > 0 && count(&code, "v_rsq_f32") > 0, "{code:?}");
}

#[test]
fn fma_is_one_instruction_where_that_is_fused_or_need_not_be() {
    let Some(folder) = folder_for_amd() else { return };
    let fma =
        |family, options, ty| instructions(&folder, family, options, ty, "fma(x[1], x[2], x[3])");
    for (family, ty) in [(RDNA_2, "float"), (RDNA_2, "double"), (RDNA_1, "double")] {
        let code = fma(family, "", ty);
        assert!(count(&code, "v_fma") == 1 && code.len() < 50, "{ty} on {family}: {code:?}");
    }
    // On this GPU, Mesa would split the `fma` instruction into a product and a sum.
    assert!(fma(RDNA_1, "", "float").len() > 100);
    assert!(fma(RDNA_1, "-cl-fast-relaxed-math", "float").len() < 50);
}
