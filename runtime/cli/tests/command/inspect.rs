//! The compiler's intermediate output, the log, and shell completions.

use std::fs;
use std::process::Command;

use crate::{Folder, Outcome, skip};

const KERNELS: &str = "#include \"twice.h\"
kernel void k(global const float *x, global float *y, global int *idle, int n) {
    local float tile[64];
    float own[300];
    size_t i = get_local_id(0);
    own[n] = tile[i] = twice(x[i]);
    barrier(CLK_LOCAL_MEM_FENCE);
    y[i] = sqrt(tile[63 - i] + own[i]);
}
kernel void other(local int *room) { printf(\"%d\", *room); }";

fn folder() -> Folder {
    Folder::with(&[("k.cl", KERNELS), ("twice.h", "\n\nfloat twice(float x) { return x + x; }")])
}

#[test]
fn each_pass_shows_what_it_made() {
    let folder = folder();
    for target in ["ptx:sm_90", "spirv", "wgsl", "opencl-c"] {
        let text = folder
            .run(&format!("petrary compile k.cl --kernel k --target {target} --emit passes"))
            .stdout;
        let passes = Vec::from_iter(
            text.split("// after ").skip(1).map(|part| part.split_once('\n').unwrap()),
        );
        let after = |name| {
            passes.iter().rfind(|pass| pass.0 == name).unwrap_or_else(|| panic!("{name}: {text}")).1
        };
        assert!(passes[0].0 == "extract" && passes[0].1.contains("call["), "{text}");
        assert!(after("inline").contains("fadd") && !after("inline").contains("call["), "{text}");
        assert!(
            after("inline").contains("block[") && !after("simplify").contains("block["),
            "{text}"
        );
        assert!(after("the back end's rewrites").contains("hardware."), "{text}");
    }
    folder.write(
        "big.cl",
        "kernel void k(global int *p) { int all[1 << 28]; all[p[0]] = 1; p[1] = all[p[2]]; }",
    );
    folder.expect(
        "petrary compile big.cl --target spirv --emit passes",
        1,
        &["slot[1073741824", "private memory"],
    );
}

#[test]
fn resources_are_those_of_the_code() {
    let folder = folder();
    let code = folder.run("petrary compile k.cl --target ptx:sm_90 --kernel k").stdout;
    let text = folder.run("petrary compile k.cl --target ptx:sm_90 --emit resources").stdout;
    let lines =
        Vec::from_iter(text.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")));
    assert!(code.contains("$arguments[24]"), "{code}");
    for expected in [
        "kernel k",
        &format!("code {} bytes", code.len()),
        "local memory 256 of 232448 bytes",
        "private memory 1200 of 522240 bytes",
        "argument block 24 of 4096 bytes",
        "parameter x: global const float *, read",
        "parameter y: global float *, written",
        "parameter idle: global int *, not accessed",
        "parameter n: int, 4 bytes",
        "kernel other",
        "local memory 0 of 232448 bytes, and what the launch adds",
        "also has printf",
    ] {
        assert!(lines.iter().any(|line| line == expected), "{expected}: {text}");
    }
    folder.expect("petrary compile k.cl --target ir --emit resources", 1, &["`ir`"]);
}

/// Returns the file number and the source line of the first instruction with this prefix.
fn place_of(ptx: &str, instruction: &str) -> String {
    let (before, _) = ptx
        .split_once(&format!("\t{instruction}"))
        .unwrap_or_else(|| panic!("{instruction}: {ptx}"));
    Vec::from_iter(before.rsplit_once(".loc ").unwrap().1.split(' ').take(2)).join(" ")
}

#[test]
fn ptx_names_its_lines_when_asked_and_is_otherwise_the_same() {
    let folder = folder();
    let compile =
        |rest: &str| folder.run(&format!("petrary compile {rest} --target ptx:sm_90")).stdout;
    folder.expect("petrary compile k.cl --target ir -o k.ir", 0, &[]);
    for file in ["k.cl", "k.ir"] {
        let ptx = compile(&format!("{file} --options=-g"));
        let number = |name| {
            ptx.lines().find_map(|line| line.strip_prefix(".file ")?.strip_suffix(name)).unwrap()
        };
        let main = number(" \"k.cl\"");
        let header = number(" \"twice.h\"");
        let places =
            ["ld.global", "add.rn.f32", "bar", "sqrt", "st.global"].map(|it| place_of(&ptx, it));
        assert_eq!(
            places,
            [(main, 6), (header, 3), (main, 7), (main, 8), (main, 8)]
                .map(|(a, b)| format!("{a} {b}"))
        );
        let is_code = |line: &&str| !line.starts_with(".file ") && !line.starts_with("\t.loc ");
        assert!(ptx.lines().filter(is_code).eq(compile(file).lines()));
    }
}

#[test]
fn lines_suit_ptxas_and_the_driver_whatever_the_files_name() {
    let folder = folder();
    folder.write(
        "odd.cl",
        "#line 40 \"größe \\\"1\\\".cl\"\nkernel void k(global float *x) { *x = 1 + sin(*x); }",
    );
    if let Some(id) = folder.device("cuda") {
        folder.expect(
            &format!(
                "petrary run odd.cl --device {id} --options=-g --global 1 --arg x=zeros:1 --save \
                 x=x.npy"
            ),
            0,
            &[],
        );
        assert_eq!(folder.numbers::<f32>("x.npy").1, [1.0]);
    }
    let Some(ptxas) = std::env::var_os("CUDA_STAND_IN_PTXAS") else {
        return skip("CUDA_STAND_IN_PTXAS is not set");
    };
    for (file, name) in [("k.cl", "twice.h"), ("odd.cl", "gr??e ")] {
        folder.expect(
            &format!("petrary compile {file} --target ptx:sm_90 --options=-g -o k.ptx"),
            0,
            &[],
        );
        let arguments = ["-arch=sm_90", "k.ptx", "-o", "k.cubin"];
        let outcome = Outcome::from(
            Command::new(&ptxas).args(arguments).current_dir(&folder.0).output().unwrap(),
        );
        assert!(outcome.status == Some(0) && outcome.stderr.is_empty(), "{outcome:#?}");
        let cubin =
            String::from_utf8_lossy(&fs::read(folder.path("k.cubin")).unwrap()).into_owned();
        assert!(cubin.contains(".debug_line") && cubin.contains(name));
    }
}

#[test]
fn the_log_has_the_detail_that_was_asked_for() {
    let folder = Folder::with(&[("k.cl", "kernel void k() { printf(\"result\"); }")]);
    let log = |flag: &str| {
        let Outcome { stdout, stderr, .. } =
            folder.run(&format!("petrary run k.cl --global 1 {flag}"));
        assert_eq!(stdout, "result");
        let words = [
            "open{id=\"cpu\"",
            "miss entry=\"code\" name=\"k\" reason=there is no entry",
            "hit",
            "launch",
        ];
        (words.map(|word| stderr.contains(word)), stderr.is_empty())
    };
    assert_eq!(log("--log info"), ([true, true, false, false], false));
    assert_eq!(log("--log debug"), ([true, false, true, true], false));
    assert_eq!(log(""), ([false; 4], true));
    folder.expect("petrary --log debug compile k.cl --target wgsl", 0, &["stage{name=\"lower\"}"]);
    folder.expect("petrary --log debug opencl -- true", 2, &["PETRARY_TRACE"]);
}

#[test]
fn shells_complete_the_commands_words() {
    let folder = Folder::with(&[]);
    for shell in ["bash", "elvish", "fish", "powershell", "zsh"] {
        folder.expect(&format!("petrary completions {shell}"), 0, &["warm", "global", "prune"]);
    }
    folder.write("script", folder.run("petrary completions bash").stdout);
    let typing = ". ./script; COMP_WORDS=(petrary compile --em); COMP_CWORD=2; \
        _petrary petrary --em compile; echo $COMPREPLY";
    match Command::new("bash").args(["-c", typing]).current_dir(&folder.0).output() {
        Ok(output) => assert_eq!(Outcome::from(output).stdout, "--emit\n"),
        Err(_) => skip("there is no bash"),
    }
}
