//! What a launch knows of its images and samplers.

use petrary_jit::ir::Number;
use petrary_jit::variant::ImageFact;
use petrary_target::image::{ImageField, ImageKind};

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
