//! Completes the description of `cpu` with what the compiler knows of the processor, and with the
//! variables that force an emitter, a form or a width.

use petrary_jit::host::{self, VectorWidth};
use petrary_target::forms::CpuForm;
use petrary_target::{CodeFormat, CpuTarget, TargetSpec};

use crate::error::{Error, Result};
use crate::variables::variable;

/// Adds the processor's extensions and the variables' settings to a CPU target, and leaves any
/// other target alone. If a variable is wrong, the extensions are added all the same.
pub(super) fn complete(target: &mut TargetSpec) -> Result<()> {
    let CodeFormat::Cpu(cpu) = &mut target.format else { return Ok(()) };
    *cpu = host::cpu_target();
    *cpu = with_settings(cpu.clone())?;
    Ok(())
}

fn with_settings(mut cpu: CpuTarget) -> Result<CpuTarget> {
    let setting = |name| variable(name).map(|text| text.to_string_lossy().into_owned());
    cpu.emitter = setting("PETRARY_CPU_EMITTER");
    host::vector_width(&cpu)
        .map_err(|reason| Error::invalid(format!("PETRARY_CPU_EMITTER is wrong: {reason}")))?;

    if let Some(name) = setting("PETRARY_CPU_FORM") {
        let Some((_, form)) = CpuForm::NAMED.into_iter().find(|(known, _)| *known == name) else {
            let names = CpuForm::NAMED.map(|(name, _)| name).join("`, `");
            let reason = format!("the form is one of `{names}`, not `{name}`");
            return Err(Error::invalid(format!("PETRARY_CPU_FORM is wrong: {reason}")));
        };
        cpu.form = Some(form);
    }

    let Some(text) = setting("PETRARY_CPU_LANES") else { return Ok(cpu) };
    let wrong_lanes = |reason| Error::invalid(format!("PETRARY_CPU_LANES is wrong: {reason}"));
    let lanes = text.parse().map_err(|_| wrong_lanes(format!("`{text}` is no number of lanes")))?;
    cpu.lanes = Some(lanes);
    host::vector_width(&cpu).map_err(wrong_lanes)?;
    Ok(cpu)
}

/// Returns the width of the vectors in the target's code. A GPU's work-items compute with scalars,
/// in warps of 32.
pub(super) fn vector_width(target: &TargetSpec) -> VectorWidth {
    const WARP: VectorWidth = VectorWidth { register_bytes: 4, lanes: 32 };
    let CodeFormat::Cpu(cpu) = &target.format else { return WARP };
    host::vector_width(cpu).unwrap_or(WARP)
}
