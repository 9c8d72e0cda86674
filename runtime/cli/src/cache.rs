//! `petrary cache`: inspects, prunes, exports and imports the kernel cache.

use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use petrary::cache::{self, Amount, Folder, Settings};
use serde_json::json;

use crate::output::{self, CommandError};

#[derive(clap::Subcommand)]
pub enum CacheCommand {
    /// Shows where the cache is, and what it holds
    Stats {
        /// Prints JSON
        #[arg(long)]
        json: bool,
    },
    /// Checks every entry, and changes nothing
    Verify,
    /// Deletes damaged entries, and the least recently used ones
    Prune {
        /// The size to prune to, such as 200MB [default: PETRARY_CACHE_SIZE]
        #[arg(long)]
        size: Option<ByteSize>,
    },
    /// Deletes all entries, and nothing else
    Clear,
    /// Writes all entries to one file, with their sources
    Export {
        /// The bundle to write
        file: PathBuf,
    },
    /// Adds the entries of a bundle. They hold machine code: trust it as you would a program
    Import {
        /// A bundle that `export` wrote
        file: PathBuf,
    },
}

impl CacheCommand {
    pub fn run(self) -> Result<(), CommandError> {
        let settings = Settings::from_environment()?;
        let folder = settings.own_folder()?;
        match self {
            Self::Stats { json } => stats(&settings, &folder, json),
            Self::Verify => verify(&folder),
            Self::Prune { size } => {
                report("deleted", folder.prune(size.map_or(settings.disk_bytes, |size| size.0))?)
            }
            Self::Clear => report("deleted", folder.clear()?),
            Self::Export { file } => report("exported", folder.export(file)?),
            Self::Import { file } => import(&settings, &folder, &file),
        }
    }
}

fn report(action: &str, Amount { files, bytes, .. }: Amount) -> Result<(), CommandError> {
    output::print(format!("entries {action}: {files} ({})\n", ByteSize(bytes)))
}

fn stats(settings: &Settings, folder: &Folder, as_json: bool) -> Result<(), CommandError> {
    let usage = folder.usage()?;
    let kinds = [
        ("code", usage.code),
        ("binaries", usage.binaries),
        ("outlines", usage.outlines),
        ("sources", usage.sources),
        ("total", usage.total),
    ];
    let path = folder.path().to_string_lossy();
    let limit = settings.disk_bytes;
    let layers = Vec::from_iter(settings.layers.iter().map(|layer| layer.to_string_lossy()));
    if as_json {
        let mut object = json!({ "folder": path, "limit_bytes": limit, "layers": layers });
        for (kind, amount) in kinds {
            object[kind] = json!({ "files": amount.files, "bytes": amount.bytes });
        }
        return output::print(format!("{object:#}\n"));
    }
    let layers: String = layers.iter().map(|layer| format!("layer   {layer}\n")).collect();
    let mut rows = vec![["", "files", "size"].map(String::from)];
    rows.extend(kinds.map(|(kind, amount)| {
        [kind.into(), amount.files.to_string(), ByteSize(amount.bytes).to_string()]
    }));
    output::print(format!(
        "folder  {path}\n{layers}limit   {}\n\n{}",
        ByteSize(limit),
        output::table(&rows, 1)
    ))
}

fn verify(folder: &Folder) -> Result<(), CommandError> {
    let verdict = folder.verify()?;
    for (path, reason) in &verdict.faults {
        output::note(&format!("{}: {reason}", path.display()));
    }
    let whole = verdict.whole;
    let others = verdict.of_other_builds;
    let bad = verdict.faults.len();
    output::print(format!("entries: {whole} whole, {others} from other builds, {bad} bad\n"))?;
    if bad == 0 {
        Ok(())
    } else {
        Err(CommandError::new(
            "no bad entry is ever loaded; `petrary cache prune` deletes the damaged",
        ))
    }
}

fn import(settings: &Settings, folder: &Folder, file: &Path) -> Result<(), CommandError> {
    let imported = folder.import(file)?;
    if imported.of_other_builds > 0 {
        output::note(&format!(
            "warning: {} entries are from another build of the compiler; `petrary warm {}` \
             compiles them with this one",
            imported.of_other_builds,
            file.display()
        ));
    }
    warn_of_displaced(settings);
    report("imported", imported.entries)
}

fn warn_of_displaced(settings: &Settings) {
    if cache::statistics().displaced > 0 {
        let limit = ByteSize(settings.disk_bytes);
        output::note(&format!(
            "warning: not all of this fits the cache's {limit}; raise PETRARY_CACHE_SIZE"
        ));
    }
}
