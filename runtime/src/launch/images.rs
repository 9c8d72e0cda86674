//! What a launch knows of its images and samplers.

use petrary_jit::ir::Number;
use petrary_jit::variant::ImageFact;
use petrary_target::TargetSpec;
use petrary_target::image::{ImageField, ImageKind};
use petrary_target::layout::{FieldSource, Layout};

use super::argument::{ArgumentKind, ErasedArgument};

/// The part of an image argument that its buffer does not hold.
pub struct ImageDescription {
    pub kind: ImageKind,
    /// The value of each [`ImageField`].
    pub fields: [u32; ImageField::ALL.len()],
}

/// Returns the format of each image and the mode of each sampler, for a variant.
pub(super) fn facts(arguments: &[ErasedArgument<'_>]) -> Vec<ImageFact> {
    let fact = |(param, argument): (u32, &ErasedArgument<'_>)| {
        let code = match (&argument.image, &argument.kind) {
            (Some(image), _) => image.fields[ImageField::Format as usize],
            (_, ArgumentKind::Value(bytes)) if argument.number == Some(Number::Sampler) => {
                u32::from_le_bytes(*bytes.first_chunk()?)
            }
            _ => return None,
        };
        Some(ImageFact { param, code })
    };
    (0..).zip(arguments).filter_map(fact).collect()
}

/// Returns whether even the smallest launch gets code for its formats. A vendor's compiler inlines
/// the general code's choices into every access, and may then take minutes.
pub(super) fn always_specialises(target: &TargetSpec, layout: &Layout) -> bool {
    let is_format = |source| matches!(source, FieldSource::Image(_, ImageField::Format));
    !target.runs_groups_on_threads()
        && layout.children.is_empty()
        && layout.fields.iter().any(|field| is_format(field.source))
}
