//! The `run` and `compile` commands.

use std::fs;

use crate::Folder;

const KERNELS: &str = "
    kernel void scale(global const float *x, global float *y, float2 by, uchar add) {
        size_t i = get_global_id(0);
        y[i] = x[i] * by.x + by.y + add;
    }
    typedef struct { int count; float weight; } Pair;
    kernel void weigh(global Pair *pairs, Pair extra, local int *scratch) {
        scratch[0] = extra.count;
        pairs[get_global_id(0)].weight *= pairs[get_global_id(0)].count + scratch[0] + extra.weight;
    }";
const SCALE: &str = "petrary run k.cl --kernel scale --global 6 --arg by=2,0.5 --arg add=0x10";

pub fn npy(ty: &str, order: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!(
        "{:<117}\n",
        format!("{{'descr': {ty}, 'fortran_order': {order}, 'shape': {shape}, }}")
    );
    [&b"\x93NUMPY\x01\x00\x76\x00"[..], header.as_bytes(), data].concat()
}

fn folder() -> Folder {
    let folder = Folder::with(&[("k.cl", KERNELS)]);
    folder.write(
        "x.npy",
        npy("'<f4'", "False", "(2, 3)", &[1f32, 2., 3., 4., 5., 6.].map(f32::to_le_bytes).concat()),
    );
    folder
}

#[test]
fn buffers_keep_their_shape_whatever_the_files_order() {
    let folder = folder();
    let expected = vec![18.5f32, 20.5, 22.5, 24.5, 26.5, 28.5];
    folder.write(
        "odd.npy",
        npy("'>f4'", "True", "(2, 3)", &[1f32, 4., 2., 5., 3., 6.].map(f32::to_be_bytes).concat()),
    );
    folder.expect(&format!("{SCALE} --arg x=x.npy --arg y=zeros:6 --save y=y.npy"), 0, &[]);
    assert_eq!(folder.numbers("y.npy"), (vec![6], expected.clone()));
    folder.expect(&format!("{SCALE} --arg y=same:x --arg x=odd.npy --save y=odd.npy"), 0, &[]);
    assert_eq!(folder.numbers("odd.npy"), (vec![2, 3], expected));
}

#[test]
fn bfloat16_is_read_and_saved_as_raw_pairs_of_bytes() {
    let source = r#"petrary-ir 1
        function $k(%x: ptr.global, %y: ptr.global, %by: bf16) {
            %value: bf16 = load[2](%x)
            %product: bf16 = fmul(%value, %by)
            store[2](%y, %product)
            return()
        }
        kernel "k" $k("x" "bf16 *" global bf16, "y" "bf16 *" global bf16, "by" "bf16" value bf16)"#;
    let folder = Folder::with(&[("k.ir", source)]);
    let run =
        "petrary run k.ir --global 1 --arg x=x.npy --arg y=zeros:1 --arg by=-2 --save y=y.npy";
    let one_and_a_half = 0x3fc0u16.to_le_bytes();
    for ty in ["'<V2'", "'<u2'"] {
        folder.write("x.npy", npy(ty, "False", "(1,)", &one_and_a_half));
        folder.expect(run, 0, &[]);
        let saved = fs::read(folder.path("y.npy")).unwrap();
        assert!(saved.ends_with(&0xc040u16.to_le_bytes()));
        assert!(String::from_utf8_lossy(&saved).contains("V2'"));
    }
    folder.write("x.npy", npy("'<f2'", "False", "(1,)", &one_and_a_half));
    folder.expect(run, 1, &["`float16`, where it takes `bfloat16`"]);
}

#[test]
fn the_headers_of_python_2_are_read() {
    let folder = folder();
    folder.write("old.npy", npy("[(u'a', '<f4')]", "False", "(2L, 3L)", &[0; 24]));
    folder.expect(&format!("{SCALE} --arg x=old.npy --arg y=x.npy --save y=y.npy"), 0, &[]);
    assert_eq!(folder.numbers("y.npy"), (vec![2, 3], vec![16.5f32; 6]));
}

#[test]
fn three_columns_are_not_vectors_of_three() {
    let folder = folder();
    folder.write("three.cl", "kernel void k(global float3 *x) { x[get_global_id(0)] += 1; }");
    folder.expect("petrary run three.cl --global 2 --arg x=x.npy", 1, &["`x`", "fourth column"]);
}

#[test]
fn records_are_structs() {
    let folder = folder();
    let ty = "[('count', '<i4'), ('weight', '<f4')]";
    let pair = |count: i32, weight: f32| [count.to_le_bytes(), weight.to_le_bytes()].concat();
    folder.write("pairs.npy", npy(ty, "False", "(2,)", &[pair(1, 2.0), pair(3, 0.5)].concat()));
    folder.write("extra.npy", npy(ty, "False", "()", &pair(10, 1.0)));
    let arguments =
        "--arg pairs=pairs.npy --arg extra=extra.npy --arg scratch=4 --save pairs=pairs.npy";
    for _ in 0..2 {
        folder.expect(
            &format!("petrary run k.cl --kernel weigh --global 2 --local 1 {arguments}"),
            0,
            &[],
        );
    }
    assert!(
        fs::read(folder.path("pairs.npy"))
            .unwrap()
            .ends_with(&[pair(1, 288.0), pair(3, 98.0)].concat())
    );
}

#[test]
fn a_bad_launch_is_refused_and_leaves_the_files() {
    let folder = folder();
    let before = fs::read(folder.path("x.npy")).unwrap();
    folder.write("ints.npy", npy("'<i4'", "False", "(6,)", &[0; 24]));
    folder.write("short.npy", &before[..before.len() - 1]);
    folder.write(
        "huge.npy",
        npy("'<f4'", "False", "(4611686018427387904, 4611686018427387904)", &[]),
    );
    folder.write("text.npy", npy("'<U1'", "False", "(6,)", &[0; 24]));
    folder.write("deep.npy", npy(&"[".repeat(60), "False", "(6,)", &[0; 24]));
    for (arguments, words) in [
        ("", &["`y`", "--arg y="][..]),
        ("--arg y=ints.npy", &["`y`", "global float *", "ints.npy holds `int32`", "`float32`"]),
        ("--arg y=5", &["`y`", "FILE.npy"]),
        ("--arg y=gone.npy", &["`y`", "gone.npy"]),
        ("--arg y=k.cl", &["`y`", "not a .npy file"]),
        ("--arg y=short.npy", &["short.npy", "cut short", "23 bytes"]),
        ("--arg y=huge.npy", &["huge.npy"]),
        ("--arg y=text.npy", &["text.npy", "U1"]),
        ("--arg y=deep.npy", &["deep.npy"]),
        ("--arg y=same:by", &["`y`", "`by`"]),
        ("--arg y=same:x --arg z=1", &["no parameter `z`"]),
        ("--arg y=same:x --arg add=1", &["`add`", "twice"]),
        ("--arg y=same:x --save by=by.npy", &["`by`"]),
        ("--arg y=same:x --local 4", &["does not divide"]),
    ] {
        folder.expect(&format!("{SCALE} --arg x=x.npy --save x=x.npy {arguments}"), 1, words);
    }
    let values = "petrary run k.cl --kernel scale --global 1 --arg x=x.npy --arg y=x.npy";
    folder.expect(&format!("{values} --arg by=1 --arg add=1"), 1, &["`by`", "2 numbers"]);
    folder.expect(&format!("{values} --arg by=1,1e60 --arg add=1"), 1, &["`by`", "1e60"]);
    folder.expect(&format!("{values} --arg by=1,1 --arg add=256"), 1, &["`add`", "256"]);
    folder.expect("petrary run k.cl --global 1", 1, &["--kernel", "scale, weigh"]);
    assert_eq!(fs::read(folder.path("x.npy")).unwrap(), before);
}

#[test]
fn wrong_usage_has_its_own_status() {
    let lines = [
        "",
        "fly",
        "run k.cl",
        "run k.cl --global 1,2,3,4",
        "run k.cl --global 1 --arg x",
        "compile k.cl --target ptx:sm_1",
    ];
    for line in lines.iter() {
        folder().expect(&format!("petrary {line}"), 2, &[]);
    }
}

#[test]
fn each_target_has_all_kernels_or_the_one_that_is_named() {
    let folder = folder();
    for (target, mark) in [
        ("ir", "petrary-ir"),
        ("ptx:sm_90", ".target sm_90"),
        ("spirv", "GLSL.std.450"),
        ("wgsl", "@compute"),
        ("opencl-c", "kernel"),
    ] {
        folder.expect(
            &format!("petrary compile k.cl --target {target} --options="),
            0,
            &[mark, "scale", "weigh"],
        );
        folder.expect(
            &format!("petrary compile k.cl --target {target} --kernel weigh -o out"),
            0,
            &[],
        );
        let code = String::from_utf8_lossy(&fs::read(folder.path("out")).unwrap()).into_owned();
        assert!(code.contains("weigh") && !code.contains("scale"), "{code}");
    }
    folder.expect("petrary compile k.cl --target ir -o k.ir", 0, &[]);
    folder.expect(
        &format!("{} --arg x=x.npy --arg y=same:x --save y=y.npy", SCALE.replace("k.cl", "k.ir")),
        0,
        &[],
    );
    assert_eq!(folder.numbers::<f32>("y.npy").1[5], 28.5);
}

#[test]
fn limits_are_diagnostics_with_an_excerpt() {
    let folder = Folder::with(&[(
        "k.cl",
        "kernel void k(global int *p) {\n  int all[1 << 28];\n  all[p[0]] = 1; p[1] = \
         all[p[2]];\n}",
    )]);
    folder.expect(
        "petrary compile k.cl --target spirv",
        1,
        &["private memory", "k.cl:2:", "int all[1 << 28];"],
    );
}

#[test]
fn spirv_takes_labels_either_sign_and_constants() {
    let module = r#"OpCapability Addresses OpCapability Kernel OpMemoryModel Physical64 OpenCL
        OpEntryPoint Kernel %k "k" OpDecorate %factor SpecId 3
        %void = OpTypeVoid %u32 = OpTypeInt 32 0 %f32 = OpTypeFloat 32
        %pointer = OpTypePointer CrossWorkgroup %f32 %Kernel = OpTypeFunction %void %pointer %u32
        %factor = OpSpecConstant %f32 1 %k = OpFunction %void None %Kernel
        %out = OpFunctionParameter %pointer %n = OpFunctionParameter %u32 %start = OpLabel
        %x = OpConvertSToF %f32 %n %y = OpFMul %f32 %x %factor OpStore %out %y
        OpReturn OpFunctionEnd"#;
    let Some(module) = test_support::assemble_spirv(module) else { return };
    let folder = folder();
    folder.write("k.spv", module);
    let run = "petrary run k.spv --global 1";
    folder.expect(&format!("{run} --arg y=zeros:1 --arg n=-4 --save y=y.npy"), 0, &[]);
    assert_eq!(folder.numbers("y.npy"), (vec![1], vec![-4f32]));
    let by_position = format!("{run} --arg 1=0xffffffff --arg 0=zeros:1 --save 0=y.npy");
    folder.expect(&format!("{by_position} --constant 3=2.5"), 0, &[]);
    assert_eq!(folder.numbers("y.npy"), (vec![1], vec![-2.5f32]));
    folder.expect(&format!("{by_position} --constant 4=1"), 1, &["no such constant"]);
    folder.expect(&format!("{by_position} --constant 3=true"), 1, &["float32"]);
    folder.expect("petrary compile k.spv --target wgsl --constant 3=2.5", 0, &[]);
}

#[test]
fn spirv_prints() {
    let text = r#"kernel void k(char c) {
        char own[] = { 'o', 'w', c, 0 };
        printf("%s %.2s %d %u %.1v2hlf\n", "text", own, -c, -1, (float2)(c, 0.5f));
    }"#;
    let Some(module) = test_support::clang_spirv(text, "-O0") else { return };
    let folder = folder();
    folder.write("k.spv", module.unwrap());
    let printed = ["text ow -110 4294967295 110.0,0.5"];
    folder.expect("petrary run k.spv --global 1 --arg c=110", 0, &printed);
}
