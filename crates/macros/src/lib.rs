//! The `#[command]` attribute.

#![forbid(unsafe_code)]

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::punctuated::Punctuated;
use syn::{Error, Expr, ExprLit, Ident, ItemFn, Lit, Meta, Token, parse_macro_input};

/// Declares a command beside its handler, and adds it to the command table.
///
/// ```text
/// /// Adds to a member's score.
/// #[command(sorted_set, arity = 4, write, denyoom, fast, keys = update(1), member = 3,
///           syntax = "key increment member")]
/// fn zincrby(txn: &mut Txn, args: &mut Args, reply: &mut Reply) -> Result { .. }
/// ```
///
/// The first word is the `Group`, and other bare words are `Flags`. The first paragraph of the
/// doc comment is the summary. `keys` is one `KeySpec` or an array of them, `acl` an array of
/// `Categories` beyond those that follow from the group and flags, and `member` the argument to
/// prefetch inside the first key. `name` overrides the function's name; a subcommand is
/// `"config|get"`. A handler that takes a `Call` instead of a `Txn` is one of the engine's.
#[proc_macro_attribute]
pub fn command(
    attributes: proc_macro::TokenStream,
    item: proc_macro::TokenStream,
) -> proc_macro::TokenStream {
    let attributes =
        parse_macro_input!(attributes with Punctuated::<Meta, Token![,]>::parse_terminated);
    let handler = parse_macro_input!(item as ItemFn);
    declare(attributes, &handler)
        .unwrap_or_else(Error::into_compile_error)
        .into()
}

fn declare(attributes: Punctuated<Meta, Token![,]>, handler: &ItemFn) -> syn::Result<TokenStream> {
    let function = &handler.sig.ident;
    let mut name = function
        .to_string()
        .trim_start_matches("r#")
        .to_token_stream();
    let (mut words, mut keys, mut categories) = (Vec::new(), Vec::new(), Vec::new());
    let (mut arity, mut syntax, mut member) = (None, quote!(""), quote!(None));

    for attribute in attributes {
        let word = attribute.path().require_ident()?.clone();
        let Meta::NameValue(pair) = attribute else {
            words.push(constant(&word));
            continue;
        };
        let value = pair.value;
        match word.to_string().as_str() {
            "name" => name = quote!(#value),
            "arity" => arity = Some(value),
            "syntax" => syntax = quote!(#value),
            "member" => member = quote!(Some(#value)),
            "keys" => keys = elements(value),
            "acl" => {
                for category in elements(value) {
                    categories.push(constant(&syn::parse2(category.into_token_stream())?));
                }
            }
            _ => return Err(Error::new_spanned(word, "unknown property")),
        }
    }

    let missing = |what| Error::new_spanned(function, format!("a command needs {what}"));
    let (group, flags) = words.split_first().ok_or_else(|| missing("a group"))?;
    let arity = arity.ok_or_else(|| missing("an arity"))?;
    let summary = summary(handler).ok_or_else(|| missing("a doc comment"))?;
    let takes_txn = handler
        .sig
        .inputs
        .first()
        .to_token_stream()
        .to_string()
        .contains("Txn");
    let declaration = if takes_txn {
        quote!(::minium_commands::DataCommand)
    } else {
        quote!(crate::table::ServerCommand)
    };

    Ok(quote! {
        #handler

        ::minium_commands::inventory::submit! {
            #declaration {
                spec: ::minium_commands::Spec {
                    name: #name,
                    summary: #summary,
                    syntax: #syntax,
                    group: ::minium_commands::Group::#group,
                    arity: #arity,
                    flags: ::minium_commands::Flags::empty()
                        #(.union(::minium_commands::Flags::#flags))*,
                    extra_categories: ::minium_commands::Categories::empty()
                        #(.union(::minium_commands::Categories::#categories))*,
                    keys: &const {
                        #[allow(unused_imports)]
                        use ::minium_commands::key_spec::*;
                        [#(#keys),*]
                    },
                    member: #member,
                },
                handler: #function,
            }
        }
    })
}

fn constant(word: &Ident) -> Ident {
    format_ident!("{}", word.to_string().to_uppercase(), span = word.span())
}

fn elements(value: Expr) -> Vec<Expr> {
    match value {
        Expr::Array(array) => array.elems.into_iter().collect(),
        single => vec![single],
    }
}

fn summary(handler: &ItemFn) -> Option<String> {
    let lines = handler.attrs.iter().filter_map(|attribute| {
        match &attribute.meta.require_name_value().ok()?.value {
            Expr::Lit(ExprLit {
                lit: Lit::Str(line),
                ..
            }) => Some(line.value().trim().to_owned()),
            _ => None,
        }
    });
    let paragraph: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    (!paragraph.is_empty()).then(|| paragraph.join(" "))
}
