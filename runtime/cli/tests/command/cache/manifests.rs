//! Warming the cache from a TOML manifest.

use std::fs;

use super::{project, with_samples};

#[test]
fn the_manifest_of_version_1_opens_from_anywhere_and_as_windows_saves_it() {
    let folder = with_samples();
    let text = fs::read_to_string(folder.path("manifest-1.toml")).unwrap();
    folder.write("windows.TOML", format!("\u{feff}{}", text.replace('\n', "\r\n")));
    let kernels = folder.run("petrary warm manifest-1.toml --json").json()["kernels"].take();
    let describe = |kernel: &serde_json::Value| {
        ["kernel", "goal", "status"].map(|key| kernel[key].as_str().unwrap()).join(" ")
    };
    let mut expected = ["scale cpu built", "scale ptx:sm_90 built"].repeat(4);
    expected.push("fill ptx:sm_80 built");
    assert_eq!(Vec::from_iter(kernels.as_array().unwrap().iter().map(describe)), expected);

    let mut elsewhere = folder
        .command("PETRARY_CACHE_DIR=../cache PETRARY_CACHE=required petrary warm ../windows.TOML");
    let outcome =
        crate::Outcome::from(elsewhere.current_dir(folder.path("kernels")).output().unwrap());
    assert!(outcome.result().contains("0 built, 9 cached"), "{outcome:#?}");
    let run = "PETRARY_CACHE=required petrary run kernels/scale.cl -I kernels/lib --global 1 --arg \
         x=zeros:1";
    folder.expect(
        &format!("{run} --options=-cl-std=CL2.0 -DTYPE=int -DFACTOR=3 -DOFFSET=0.5"),
        0,
        &[],
    );
    folder.expect(
        &format!("{run} --options=-cl-std=CL2.0 -DTYPE=int -DFACTOR=4 -DOFFSET=0.5"),
        1,
        &["not in the cache"],
    );
}

#[test]
fn defines_take_text_numbers_and_truth() {
    let folder = project();
    folder.write(
        "k.cl",
        "#ifdef ON\n#define SIGN -\n#else\n#define SIGN\n#endif\nkernel void k() { printf(WORDS, \
         SIGN N); }",
    );
    let defines = r#"defines = { ON = [true, false], N = 2, WORDS = "\"it's %d\"" }"#;
    folder.write("all.toml", format!("version = 1\n[[build]]\nsources = ['k.cl']\n{defines}"));
    assert_eq!(folder.warm("petrary warm all.toml"), [2, 2, 0]);
    let mut run = folder.command("PETRARY_CACHE=required petrary run k.cl --global 1 -DN=2 -DON");
    assert_eq!(run.arg("-DWORDS=\"it's %d\"").output().unwrap().stdout, b"it's -2");
}

#[test]
fn mistakes_are_shown_where_they_stand() {
    let folder = project();
    let table = |rest: &str| format!("version = 1\n[[build]]\nsources = ['src/k.cl']\n{rest}");
    let many = ('A'..='R').map(|name| format!("defines.{name} = [0, 1]\n")).collect::<String>();
    for (text, words) in [
        (
            table("option = '-w'"),
            &["bad.toml:4:1", "unknown key `option`", "did you mean `options`?"][..],
        ),
        (table("colour = 1"), &["the keys here are `sources`, `kernels`"]),
        ("version = 1\n[[builds]]".into(), &["did you mean `build`?"]),
        (table("targets = ['ptx:sm_9']"), &["bad.toml:4:12", "no target `ptx:sm_9`"]),
        (table("devices = ['metal']"), &["no device `metal`"]),
        (table("options = '-cl-quick'"), &["bad.toml:4:11", "`-cl-quick`"]),
        (table("defines.N = []"), &["bad.toml:4:13", "one or more"]),
        (table("kernels = ['other']\ninclude = ['lib']"), &["no kernel `other`"]),
        (table("kernels = []"), &["`kernels` is empty"]),
        (table("include = 'lib'"), &["bad.toml:4:11", "sequence"]),
        (table(&many), &["more than 100000 combinations"]),
        (table("= 1"), &["bad.toml:4:1"]),
        ("version = 1\n[[build]]\nsources = []".into(), &["`sources` is empty"]),
        ("version = 1".into(), &["no `[[build]]`"]),
        ("[[build]]".into(), &["`version = 1`"]),
        ("version = 2\nnews = 1".into(), &["version 2"]),
    ] {
        folder.write("bad.toml", text);
        folder.expect("petrary warm bad.toml", 1, words);
    }
}
