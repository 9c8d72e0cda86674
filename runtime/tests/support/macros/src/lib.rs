//! The `#[device_test]` attribute.

use proc_macro::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::meta::ParseNestedMeta;
use syn::{Error, FnArg, ItemFn, Result, parse_macro_input};

#[path = "../../src/names.rs"]
mod names;

use names::{DRIVERS, OPTIONAL_CONFIGURATIONS, USUAL_CONFIGURATIONS, driver_of};

/// Turns a function into one test for each test device, named like `function::on_vulkan`.
///
/// The function returns `()` or a `Result`. Its parameters say what it is run on:
///
/// | Parameters | Tests |
/// |---|---|
/// | `&Device`, and perhaps `&Queue` | Each driver, and each usual configuration |
/// | `Executor` | The same, and `on_interpreter` |
/// | `&str` | Each driver. The function gets a device's id, to pass to another process |
///
/// `only(cuda, ...)` and `except(cpu, ...)` choose among the drivers, with their configurations.
/// `also(cuda_variants, ...)` adds optional configurations.
#[proc_macro_attribute]
pub fn device_test(arguments: TokenStream, function: TokenStream) -> TokenStream {
    let mut selection = Selection::default();
    let parser = syn::meta::parser(|option| selection.parse(&option));
    parse_macro_input!(arguments with parser);
    let function = parse_macro_input!(function as ItemFn);
    expand(&selection, &function).unwrap_or_else(|error| error.into_compile_error().into())
}

/// The attribute's arguments.
#[derive(Default)]
struct Selection {
    only: Vec<&'static str>,
    except: Vec<&'static str>,
    also: Vec<&'static str>,
}

impl Selection {
    fn parse(&mut self, option: &ParseNestedMeta<'_>) -> Result<()> {
        let (list, known) = match option.path.require_ident()?.to_string().as_str() {
            "only" => (&mut self.only, DRIVERS),
            "except" => (&mut self.except, DRIVERS),
            "also" => (&mut self.also, OPTIONAL_CONFIGURATIONS),
            _ => return Err(option.error("expected `only`, `except` or `also`")),
        };
        option.parse_nested_meta(|item| {
            let name = known.iter().find(|name| item.path.is_ident(name));
            list.push(name.ok_or_else(|| item.error(format!("expected one of {known:?}")))?);
            Ok(())
        })
    }

    fn includes(&self, test_device: &str) -> bool {
        let driver = driver_of(test_device);
        (self.only.is_empty() || self.only.contains(&driver)) && !self.except.contains(&driver)
    }
}

fn expand(selection: &Selection, function: &ItemFn) -> Result<TokenStream> {
    let name = &function.sig.ident;
    let type_text = |parameter: &FnArg| match parameter {
        FnArg::Typed(typed) => typed.ty.to_token_stream().to_string().replace(' ', ""),
        FnArg::Receiver(_) => String::new(),
    };
    let parameters = Vec::from_iter(function.sig.inputs.iter().map(type_text)).join(", ");
    let arguments = match parameters.as_str() {
        "&str" | "&Device" => quote!(subject),
        "&Device, &Queue" => quote!(subject, &subject.queue().unwrap()),
        "Executor" => quote!(::test_support::Executor::Device(subject)),
        _ => {
            let message = "expected `&Device`, `&Device, &Queue`, `Executor` or `&str`";
            return Err(Error::new_spanned(&function.sig, message));
        }
    };
    let (runner, subject_type, test_devices) = if parameters == "&str" {
        (quote!(for_each_id), quote!(str), DRIVERS.to_vec())
    } else {
        let all = [DRIVERS, USUAL_CONFIGURATIONS, &selection.also].concat();
        (quote!(for_each_device), quote!(::petrary::Device), all)
    };

    let mut tests = Vec::new();
    for test_device in test_devices.into_iter().filter(|name| selection.includes(name)) {
        let test = format_ident!("on_{test_device}");
        tests.push(quote! {
            #[test]
            fn #test() {
                ::test_support::#runner(#test_device, &run);
            }
        });
    }
    if parameters == "Executor" {
        tests.push(quote! {
            #[test]
            fn on_interpreter() {
                let outcome = super::#name(::test_support::Executor::Interpreter);
                ::test_support::TestOutcome::assert_passed(outcome);
            }
        });
    }
    let expansion = quote! {
        #function

        #[allow(clippy::unit_arg, reason = "a test may return nothing")]
        mod #name {
            fn run(subject: &'static #subject_type) {
                ::test_support::TestOutcome::assert_passed(super::#name(#arguments));
            }

            #(#tests)*
        }
    };
    Ok(expansion.into())
}
