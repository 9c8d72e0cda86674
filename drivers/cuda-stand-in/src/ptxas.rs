//! A second opinion on every module, from NVIDIA's own assembler.

use std::process::Command;

use crate::error::{Code, Result, require};

pub fn check(text: &str) -> Result<()> {
    let Some(ptxas) = std::env::var_os("CUDA_STAND_IN_PTXAS").filter(|path| !path.is_empty())
    else {
        return Ok(());
    };
    let run = || {
        let folder = tempfile::tempdir()?;
        let source = folder.path().join("module.ptx");
        std::fs::write(&source, text)?;
        Command::new(&ptxas)
            .args(["--gpu-name=sm_90", "-o"])
            .arg(source.with_extension("cubin"))
            .arg(source)
            .output()
    };
    let output = run().map_err(|error| {
        Code::InvalidPtx.because(format!("cannot run {}: {error}", ptxas.display()))
    })?;
    require!(
        output.status.success(),
        InvalidPtx,
        "{}",
        String::from_utf8_lossy(&output.stderr).trim_end()
    );
    Ok(())
}
