//! The names of CUDA C's kernels, such as `scale<float, 4>`, which users may space as they like.

/// Returns a name with one space after each comma, one between two words, and no other.
pub fn normalise_kernel_name(name: &str) -> String {
    let is_word = |character: char| character.is_alphanumeric() || character == '_';
    let mut normal = String::with_capacity(name.len());
    for part in name.split_whitespace() {
        if normal.ends_with(is_word) && part.starts_with(is_word) {
            normal.push(' ');
        }
        normal += &part.replace(',', ", ");
    }
    normal
}
