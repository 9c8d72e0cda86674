//! Turns files, folders, manifests, recordings and bundles into the sources to build.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use walkdir::{DirEntry, WalkDir};

use super::manifest::{self, ManifestBuild};
use super::task::{KernelSelection, WarmupGoal, WarmupTask};
use crate::cache_store::{RecordedLaunches, bundle, recording};
use crate::device_handle::Device;
use crate::error::{Error, Result};
use crate::program::Source;

/// The extensions of the source files that a folder is searched for.
const EXTENSIONS: [&str; 3] = ["cl", "cu", "ptx"];

pub enum WarmupInput {
    Path(PathBuf),
    Source(Source),
}

impl WarmupInput {
    pub fn name(&self) -> String {
        match self {
            Self::Path(path) => path.display().to_string(),
            Self::Source(source) => source.name.clone(),
        }
    }
}

/// The goals and build options that apply to all inputs.
pub struct WarmupSettings {
    goals: Vec<WarmupGoal>,
    options: String,
    /// The default goal, which is opened only if it is needed.
    best: OnceLock<Result<[WarmupGoal; 1]>>,
}

impl WarmupSettings {
    pub fn new(goals: Vec<WarmupGoal>, options: String) -> Self {
        Self { goals, options, best: OnceLock::new() }
    }

    fn goals(&self) -> Result<&[WarmupGoal]> {
        if !self.goals.is_empty() {
            return Ok(&self.goals);
        }
        Ok(self
            .best
            .get_or_init(|| Ok([WarmupGoal::Device(Device::best()?)]))
            .as_ref()
            .map_err(Clone::clone)?)
    }

    /// Reads an input, and returns the tasks that build its sources.
    pub fn read(&self, input: WarmupInput) -> Result<Vec<WarmupTask>> {
        let path = match input {
            WarmupInput::Path(path) if path.is_dir() => {
                return Ok(self.sources_at(&path, self.goals()?, &[""], None));
            }
            WarmupInput::Path(path) => path,
            WarmupInput::Source(source) => {
                return Ok(builds(
                    &source.options(&self.options),
                    self.goals()?,
                    &KernelSelection::All,
                ));
            }
        };
        let file = Source::from_file(&path)?;
        if recording::is_recording(&file.text) {
            let recording = recording::read(&path, &file.text)?;
            let goals = self.goals()?;
            let faults =
                recording.faults.into_iter().map(|error| WarmupTask::failed(path.display(), error));
            let of_source = |(recipe, kernels)| {
                builds(
                    &Source::of_recipe(recipe),
                    goals,
                    &KernelSelection::Named(Arc::new(kernels)),
                )
            };
            Ok(recording.sources.into_iter().flat_map(of_source).chain(faults).collect())
        } else if bundle::is_bundle(&file.text) {
            let recipes = bundle::recipes(&path, &file.text)?;
            let goals = self.goals()?;
            Ok(recipes
                .into_iter()
                .flat_map(|recipe| builds(&Source::of_recipe(recipe), goals, &KernelSelection::Any))
                .collect())
        } else if has_extension(&path, "toml") {
            let tables = manifest::read(&path, &file.text)?
                .into_iter()
                .map(|build| self.of_manifest(&path, build));
            Ok(tables.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
        } else {
            self.read(WarmupInput::Source(file))
        }
    }

    fn of_manifest(&self, path: &Path, build: ManifestBuild) -> Result<Vec<WarmupTask>> {
        let mut tasks = Vec::new();
        let mut goals = Vec::new();
        if !self.goals.is_empty() || build.devices.is_empty() && build.targets.is_empty() {
            goals.extend_from_slice(self.goals()?);
        } else {
            for id in &build.devices {
                match Device::open(id) {
                    Ok(device) => goals.push(WarmupGoal::Device(device)),
                    Err(error) => tasks.push(WarmupTask::failed(path.display(), error)),
                }
            }
            goals.extend(build.targets.into_iter().map(WarmupGoal::Target));
        }
        let named = |names: Vec<String>| {
            names.into_iter().map(|name| (name, RecordedLaunches::default())).collect()
        };
        let kernels = build.kernels.map(|names| KernelSelection::Named(Arc::new(named(names))));
        tasks.extend(
            build
                .sources
                .iter()
                .flat_map(|path| self.sources_at(path, &goals, &build.options, kernels.as_ref())),
        );
        Ok(tasks)
    }

    /// Returns the tasks that build a file, or each file in a folder, with each set of options.
    fn sources_at(
        &self,
        path: &Path,
        goals: &[WarmupGoal],
        options: &[impl AsRef<str>],
        kernels: Option<&KernelSelection>,
    ) -> Vec<WarmupTask> {
        let (files, usual) = if path.is_dir() {
            (files_in(path), KernelSelection::Any)
        } else {
            (vec![Ok(path.into())], KernelSelection::All)
        };
        let mut tasks = Vec::new();
        for file in files {
            match file.and_then(Source::from_file) {
                Ok(source) => tasks.extend(options.iter().flat_map(|options| {
                    let source = source.clone().options(options.as_ref()).options(&self.options);
                    builds(&source, goals, kernels.unwrap_or(&usual))
                })),
                Err(error) => tasks.push(WarmupTask::failed(path.display(), error)),
            }
        }
        tasks
    }
}

fn builds(source: &Source, goals: &[WarmupGoal], kernels: &KernelSelection) -> Vec<WarmupTask> {
    goals
        .iter()
        .map(|goal| WarmupTask::Build(source.clone(), goal.clone(), kernels.clone()))
        .collect()
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}

/// Returns the source files in a folder, at any depth. Hidden files are skipped, and links to
/// folders are not followed.
fn files_in(folder: &Path) -> Vec<Result<PathBuf>> {
    let is_shown = |item: &DirEntry| {
        item.depth() == 0 || !item.file_name().as_encoded_bytes().starts_with(b".")
    };
    let is_source = |path: &Path| {
        EXTENSIONS.iter().any(|extension| has_extension(path, extension)) && path.is_file()
    };
    let items = WalkDir::new(folder).sort_by_file_name().into_iter().filter_entry(is_shown);
    let files = items.filter_map(|item| match item {
        Ok(item) => is_source(item.path()).then(|| Ok(item.into_path())),
        Err(error) => Some(Err(Error::file("read", folder, &error.into()))),
    });
    let mut files = Vec::from_iter(files);
    if files.is_empty() {
        files.push(Err(Error::invalid(format!(
            "{} has no .cl, .cu or .ptx file",
            folder.display()
        ))));
    }
    files
}
