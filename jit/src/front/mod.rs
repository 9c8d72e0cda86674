//! Front ends: source text in, IR out.
