//! Modules that are damaged, very large, or need what Petrary lacks.

use std::fmt::Write;

use petrary::{Source, Target};
use test_support::{assemble_spirv, assert_mentions, error_message, glslang, seeds};

fn compile(code: &[u8]) -> petrary::Result<petrary::Compilation> {
    Source::new("test.spv", code).compile(&"ir".parse::<Target>().unwrap(), None)
}

/// Assembles a kernel `k(global uint *out)` from its declarations and its instructions.
fn kernel(declarations: &str, body: &str) -> Option<Vec<u8>> {
    assemble_spirv(&format!(
        "OpCapability Addresses OpCapability Kernel OpMemoryModel Physical64 OpenCL
        OpEntryPoint Kernel %k \"k\"
        %void = OpTypeVoid %bool = OpTypeBool %u32 = OpTypeInt 32 0 %f32 = OpTypeFloat 32
        %pointer = OpTypePointer CrossWorkgroup %u32 %Kernel = OpTypeFunction %void %pointer
        %one = OpConstant %u32 1 {declarations}
        %k = OpFunction %void None %Kernel %out = OpFunctionParameter %pointer %start = OpLabel
        {body} OpReturn OpFunctionEnd"
    ))
}

#[test]
fn an_error_names_its_instruction() {
    let storage = "%Storage = OpTypePipeStorage";
    for (declarations, body, phrases) in [
        ("", "%x = OpDPdx %f32 %one", ["instruction 15 (`OpDPdx`)", "test.spv:15"]),
        ("", "%x = OpFAdd %u32 %one %one", ["(`OpFAdd`)", "cannot take (i32, i32)"]),
        ("", "OpStore %out %missing", ["(`OpStore`)", "not defined"]),
        ("", "OpBranch %start %next = OpLabel", ["(`OpBranch`)", "cannot branch"]),
        ("", "%x = OpFunctionCall %void %k %out", ["(`OpFunction`)", "recursive"]),
        (storage, "%x = OpUndef %Storage", ["(`OpTypePipeStorage`)", "does not support"]),
    ] {
        let Some(code) = kernel(declarations, body) else { return };
        assert_mentions(&error_message(compile(&code)), &phrases);
    }
    compile(&kernel(storage, "").unwrap()).expect("a type that nothing uses does no harm");
}

#[test]
fn nested_types_cannot_take_exponential_time() {
    let mut types = String::from("%t0 = OpTypeStruct %u32 %c0 = OpConstantComposite %t0 %one");
    for n in 1..=36 {
        let inner = n - 1;
        _ = write!(types, " %t{n} = OpTypeStruct %t{inner} %t{inner}");
        _ = write!(types, " %c{n} = OpConstantComposite %t{n} %c{inner} %c{inner}");
    }
    let Some(code) = kernel(&types, "%x = OpCopyObject %t36 %c36") else { return };
    assert_mentions(&error_message(compile(&code)), &["too much code or data"]);
}

/// Quadratic work on this many blocks would take minutes.
#[test]
fn a_long_function_takes_linear_time() {
    const STEPS: usize = 4000;
    let mut body = String::from("%v0 = OpLoad %u32 %out OpBranch %b0");
    for n in 0..STEPS {
        let next = n + 1;
        _ = write!(
            body,
            " %b{n} = OpLabel %t{n} = OpULessThan %bool %one %v{n}
            OpBranchConditional %t{n} %then{n} %join{n}
            %then{n} = OpLabel %w{n} = OpAtomicIAdd %u32 %out %one %one %v{n} OpBranch %join{n}
            %join{n} = OpLabel %v{next} = OpPhi %u32 %v{n} %b{n} %w{n} %then{n} OpBranch %b{next}"
        );
    }
    let Some(code) = kernel("", &format!("{body} %b{STEPS} = OpLabel")) else { return };
    let text = String::from_utf8(compile(&code).unwrap().code).unwrap();
    assert_eq!(text.matches("atomic").count(), STEPS);
}

#[test]
fn a_changed_word_gives_code_or_a_diagnostic() {
    let modules = [
        super::kernels::assembled(),
        glslang(include_str!("layouts.comp"), "vulkan1.2"),
        glslang(include_str!("groups.comp"), "vulkan1.1"),
    ];
    for code in modules.into_iter().flatten() {
        let words = code.as_chunks::<4>().0;
        let mut outcomes = [0, 0];
        for seed in seeds(0..200) {
            let mut rng = fastrand::Rng::with_seed(seed);
            let mut changed = words.to_vec();
            let at = rng.usize(1..words.len());
            let own = u32::from_le_bytes(words[at]);
            let other = u32::from_le_bytes(words[rng.usize(..words.len())]);
            let choices =
                [other, own.wrapping_add(1), own.wrapping_sub(1), own ^ 1 << rng.u32(..32)];
            changed[at] = rng.choice(choices).unwrap().to_le_bytes();
            outcomes[usize::from(compile(changed.as_flattened()).is_ok())] += 1;
        }
        assert!(!outcomes.contains(&0), "the changes are all fatal, or all harmless");
        assert!(compile(&code[..code.len() - 4]).is_err());
    }
}
