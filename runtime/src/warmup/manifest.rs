//! Manifests: TOML files that list what to warm. Users keep them, so every version must stay
//! readable.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use petrary_jit::diagnostic::{Diagnostic, Location};
use petrary_jit::front::c::BuildOptions;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::{Spanned, Value};

use crate::device::{Target, spec_for_checking_options};
use crate::error::{Error, Result};
use crate::program::Source;

const VERSION: u32 = 1;
const MAX_COMBINATIONS: usize = 100_000;

#[derive(Deserialize)]
struct ManifestHead {
    version: Option<i64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Manifest {
    #[serde(rename = "version")]
    _version: u32,
    #[serde(default)]
    devices: Vec<String>,
    #[serde(default)]
    targets: Vec<Spanned<String>>,
    options: Option<Spanned<String>>,
    #[serde(default)]
    include: Vec<PathBuf>,
    #[serde(default)]
    build: Vec<BuildTable>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct BuildTable {
    sources: Spanned<Vec<PathBuf>>,
    kernels: Option<Spanned<Vec<String>>>,
    #[serde(default)]
    devices: Vec<String>,
    #[serde(default)]
    targets: Vec<Spanned<String>>,
    options: Option<Spanned<String>>,
    #[serde(default)]
    include: Vec<PathBuf>,
    #[serde(default)]
    defines: BTreeMap<String, Spanned<Value>>,
}

/// One `[[build]]` table, with the settings that it inherits from the top level.
pub struct ManifestBuild {
    pub sources: Vec<PathBuf>,
    pub kernels: Option<Vec<String>>,
    pub devices: Vec<String>,
    pub targets: Vec<Target>,
    /// The build options for each combination of the defines.
    pub options: Vec<String>,
}

struct ManifestReader<'a> {
    path: &'a Path,
    text: &'a str,
}

pub fn read(path: &Path, bytes: &[u8]) -> Result<Vec<ManifestBuild>> {
    let name = path.display();
    let text = str::from_utf8(bytes)
        .map_err(|_| Error::invalid(format!("{name} is not UTF-8, as TOML must be")))?;
    let reader = ManifestReader { path, text: text.trim_start_matches('\u{feff}') };
    match reader.parse::<ManifestHead>()?.version {
        Some(version) if version == i64::from(VERSION) => {}
        Some(other) => {
            return Err(Error::later_version(&format!("the manifest {name}"), other, VERSION));
        }
        None => {
            let message =
                format!("{name} has no version; a manifest starts with `version = {VERSION}`");
            return Err(Error::invalid(message));
        }
    }
    let manifest: Manifest = reader.parse()?;
    if manifest.build.is_empty() {
        return Err(Error::invalid(format!("{name} has no `[[build]]`, and so nothing to warm")));
    }
    manifest.build.iter().map(|table| reader.build(&manifest, table)).collect()
}

impl ManifestReader<'_> {
    fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(self.text).map_err(|error| {
            let message = error.message();
            let span = error.span().unwrap_or_default();
            let Some(names) = message.strip_prefix("unknown field ") else {
                return self.error(span, message, None);
            };
            // In the message, the unknown key comes first between backticks, and the known keys
            // follow.
            let mut names = names.split('`').skip(1).step_by(2);
            let key = names.next().unwrap_or_default();
            let known = Vec::from_iter(names);
            let likeness =
                |known: &&&str| (100.0 * strsim::jaro_winkler(&key.to_lowercase(), known)) as u32;
            let help =
                match known.iter().max_by_key(likeness).filter(|nearest| likeness(nearest) >= 80) {
                    Some(nearest) => format!("did you mean `{nearest}`?"),
                    None => format!("the keys here are `{}`", known.join("`, `")),
                };
            self.error(span, &format!("unknown key `{key}`"), Some(help))
        })
    }

    fn error(&self, span: Range<usize>, message: &str, help: Option<String>) -> Error {
        let (before, rest) = self.text.split_at(self.text.floor_char_boundary(span.start));
        let start = before.rfind('\n').map_or(0, |end| end + 1);
        let location = Location {
            file: self.path.display().to_string(),
            line: before.matches('\n').count() as u32 + 1,
            column: before[start..].chars().count() as u32 + 1,
            excerpt: self.text[start..].lines().next().map(Into::into),
            width: rest.get(..span.len()).map_or(1, |marked| marked.chars().count() as u32),
        };
        Error::build(&[Diagnostic { help, ..Diagnostic::error(message).at(Some(location)) }])
    }

    fn build(&self, manifest: &Manifest, table: &BuildTable) -> Result<ManifestBuild> {
        if table.sources.get_ref().is_empty() {
            return Err(self.error(table.sources.span(), "`sources` is empty", None));
        }
        if let Some(kernels) = &table.kernels
            && kernels.get_ref().is_empty()
        {
            return Err(self.error(
                kernels.span(),
                "`kernels` is empty",
                Some("leave it out to warm them all".into()),
            ));
        }
        let has_own = !table.devices.is_empty() || !table.targets.is_empty();
        let (devices, targets) = if has_own {
            (&table.devices, &table.targets)
        } else {
            (&manifest.devices, &manifest.targets)
        };
        let target = |name: &Spanned<String>| {
            name.get_ref()
                .parse()
                .map_err(|error: Error| self.error(name.span(), &error.to_string(), None))
        };
        // An empty source collects the options, and quotes them.
        let common =
            self.add_options(Source::new("", ""), &manifest.include, manifest.options.as_ref())?;
        let mut all = vec![self.add_options(common, &table.include, table.options.as_ref())?];
        for (name, choices) in &table.defines {
            let values = self.values(choices)?;
            if all.len() * values.len() > MAX_COMBINATIONS {
                let message = format!("the defines have more than {MAX_COMBINATIONS} combinations");
                return Err(self.error(choices.span(), &message, None));
            }
            let with = |source: &Source, value: &Option<String>| match value {
                Some(value) => source.clone().define(name, value),
                None => source.clone(),
            };
            all = all
                .iter()
                .flat_map(|source| values.iter().map(|value| with(source, value)))
                .collect();
        }
        Ok(ManifestBuild {
            sources: table.sources.get_ref().iter().map(|path| self.beside(path)).collect(),
            kernels: table.kernels.clone().map(Spanned::into_inner),
            devices: devices.clone(),
            targets: targets.iter().map(target).collect::<Result<_>>()?,
            options: all.iter().map(|source| source.options_text().into()).collect(),
        })
    }

    /// Resolves a path relative to the manifest.
    fn beside(&self, path: &Path) -> PathBuf {
        self.path.parent().unwrap_or(Path::new("")).join(path)
    }

    /// Adds include folders and options to a source. Any `-I` folder is relative to the manifest
    /// too.
    fn add_options(
        &self,
        source: Source,
        folders: &[PathBuf],
        options: Option<&Spanned<String>>,
    ) -> Result<Source> {
        let any = spec_for_checking_options();
        let parse = |text: &Spanned<String>| {
            // The sources may be of either dialect, and each is checked again when it is built.
            let as_cuda = || BuildOptions::parse(&format!("-x cu {}", text.get_ref()), &any);
            BuildOptions::parse(text.get_ref(), &any)
                .or_else(|error| as_cuda().map_err(|_| error))
                .map_err(|error| self.error(text.span(), &error.message, error.help))
        };
        let named = options
            .map(parse)
            .transpose()?
            .map(|options| options.include_folders)
            .unwrap_or_default();
        let source = folders
            .iter()
            .chain(&named)
            .map(|folder| self.beside(folder))
            .fold(source, Source::include_folder);
        Ok(source.options(options.map_or("", |text| text.get_ref())))
    }

    /// Returns the values of one define. `None` leaves the macro undefined.
    fn values(&self, choices: &Spanned<Value>) -> Result<Vec<Option<String>>> {
        let text = |value: &Value| match value {
            Value::String(text) => Some(Some(text.clone())),
            Value::Integer(number) => Some(Some(number.to_string())),
            Value::Float(number) if number.is_finite() => Some(Some(format!("{number:?}"))),
            Value::Boolean(is_defined) => Some(is_defined.then(|| "1".into())),
            _ => None,
        };
        let list = choices
            .get_ref()
            .as_array()
            .map_or(std::slice::from_ref(choices.get_ref()), Vec::as_slice);
        let values =
            list.iter().map(text).collect::<Option<Vec<_>>>().filter(|values| !values.is_empty());
        let expected =
            "a define is text, a number, `true` or `false`, or a list of one or more of those";
        values.ok_or_else(|| self.error(choices.span(), expected, None))
    }
}
