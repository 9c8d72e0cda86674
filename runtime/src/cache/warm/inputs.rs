//! Turns files, folders, manifests, recordings and bundles into sources to build.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use walkdir::{DirEntry, WalkDir};

use super::task::{Goal, Kernels, Task};
use crate::cache::{bundle, manifest, recording};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::launch::Forms;
use crate::program::Source;

/// Of the files that a folder is searched for.
const EXTENSIONS: [&str; 2] = ["cl", "ptx"];

pub enum Input {
    Path(PathBuf),
    Source(Source),
}

impl Input {
    pub fn name(&self) -> String {
        match self {
            Self::Path(path) => path.display().to_string(),
            Self::Source(source) => source.name.clone(),
        }
    }
}

/// What holds for all inputs.
pub struct Wishes {
    goals: Vec<Goal>,
    options: String,
    best: OnceLock<Result<[Goal; 1]>>,
}

impl Wishes {
    pub fn new(goals: Vec<Goal>, options: String) -> Self {
        Self { goals, options, best: OnceLock::new() }
    }

    fn goals(&self) -> Result<&[Goal]> {
        if !self.goals.is_empty() {
            return Ok(&self.goals);
        }
        Ok(self
            .best
            .get_or_init(|| Ok([Goal::Device(Device::best()?)]))
            .as_ref()
            .map_err(Clone::clone)?)
    }

    pub fn read(&self, input: Input) -> Result<Vec<Task>> {
        let path = match input {
            Input::Path(path) if path.is_dir() => {
                return Ok(self.sources_at(&path, self.goals()?, &[""], None));
            }
            Input::Path(path) => path,
            Input::Source(source) => {
                return Ok(builds(&source.options(&self.options), self.goals()?, &Kernels::All));
            }
        };
        let file = Source::from_file(&path)?;
        if recording::is_recording(&file.text) {
            let recording = recording::read(&path, &file.text)?;
            let goals = self.goals()?;
            let faults =
                recording.faults.into_iter().map(|error| Task::failed(path.display(), error));
            let of_source = |(recipe, kernels)| {
                builds(&Source::of_recipe(recipe), goals, &Kernels::Named(Arc::new(kernels)))
            };
            Ok(recording.sources.into_iter().flat_map(of_source).chain(faults).collect())
        } else if bundle::is_bundle(&file.text) {
            let recipes = bundle::recipes(&path, &file.text)?;
            let goals = self.goals()?;
            Ok(recipes
                .into_iter()
                .flat_map(|recipe| builds(&Source::of_recipe(recipe), goals, &Kernels::Any))
                .collect())
        } else if has_extension(&path, "toml") {
            let tables = manifest::read(&path, &file.text)?
                .into_iter()
                .map(|build| self.of_manifest(&path, build));
            Ok(tables.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
        } else {
            self.read(Input::Source(file))
        }
    }

    fn of_manifest(&self, path: &Path, build: manifest::Build) -> Result<Vec<Task>> {
        let mut tasks = Vec::new();
        let mut goals = Vec::new();
        if !self.goals.is_empty() || build.devices.is_empty() && build.targets.is_empty() {
            goals.extend_from_slice(self.goals()?);
        } else {
            for id in &build.devices {
                match Device::open(id) {
                    Ok(device) => goals.push(Goal::Device(device)),
                    Err(error) => tasks.push(Task::failed(path.display(), error)),
                }
            }
            goals.extend(build.targets.into_iter().map(Goal::Target));
        }
        let named =
            |names: Vec<String>| names.into_iter().map(|name| (name, Forms::default())).collect();
        let kernels = build.kernels.map(|names| Kernels::Named(Arc::new(named(names))));
        tasks.extend(
            build
                .sources
                .iter()
                .flat_map(|path| self.sources_at(path, &goals, &build.options, kernels.as_ref())),
        );
        Ok(tasks)
    }

    /// Builds a file, or those in a folder, under each of the options.
    fn sources_at(
        &self,
        path: &Path,
        goals: &[Goal],
        options: &[impl AsRef<str>],
        kernels: Option<&Kernels>,
    ) -> Vec<Task> {
        let (files, usual) = if path.is_dir() {
            (files_in(path), Kernels::Any)
        } else {
            (vec![Ok(path.into())], Kernels::All)
        };
        let mut tasks = Vec::new();
        for file in files {
            match file.and_then(Source::from_file) {
                Ok(source) => tasks.extend(options.iter().flat_map(|options| {
                    let source = source.clone().options(options.as_ref()).options(&self.options);
                    builds(&source, goals, kernels.unwrap_or(&usual))
                })),
                Err(error) => tasks.push(Task::failed(path.display(), error)),
            }
        }
        tasks
    }
}

fn builds(source: &Source, goals: &[Goal], kernels: &Kernels) -> Vec<Task> {
    goals.iter().map(|goal| Task::Build(source.clone(), goal.clone(), kernels.clone())).collect()
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}

/// At any depth, but for what is hidden. Links to folders are not followed.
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
        files.push(Err(Error::invalid(format!("{} has no .cl or .ptx file", folder.display()))));
    }
    files
}
