//! `#[kernel]`: one function becomes an entry point on the GPU and a typed call on the host.

use std::mem;

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use syn::{
    Error, Expr, FnArg, Ident, Index, ItemFn, Pat, Result, ReturnType, Safety, Type, Visibility,
    ext::IdentExt, parse_quote,
};

use crate::symbol::ARCHITECTURES;

pub(crate) fn expand(export: Option<Expr>, mut body: ItemFn) -> Result<TokenStream> {
    if !body.sig.generics.params.is_empty() {
        return Err(Error::new_spanned(
            &body.sig.generics,
            "a kernel cannot be generic",
        ));
    }
    if let ReturnType::Type(_, output) = &body.sig.output {
        let message = "a kernel returns nothing: write results through a parameter";
        return Err(Error::new_spanned(output, message));
    }

    // The user's function moves inside both expansions, so the host type-checks it too.
    let [inner, call, lds, lifetime] = ["kernel", "call", "lds", "lifetime"].map(private);
    let name = mem::replace(&mut body.sig.ident, inner.clone());
    let visibility = mem::replace(&mut body.vis, Visibility::Inherited);
    let attributes = mem::take(&mut body.attrs);
    let plain_name = name.unraw().to_string();
    let export = export.unwrap_or_else(|| parse_quote!(#plain_name));

    let launch = quote!(::wavelock::launch);
    let (mut entry_params, mut decoded, mut lds_types) = (vec![], vec![], vec![]);
    let (mut host_params, mut encoded) = (vec![], vec![]);
    let (mut layouts, mut param_names) = (vec![], vec![]);
    for (index, input) in body.sig.inputs.iter_mut().enumerate() {
        let FnArg::Typed(input) = input else {
            return Err(Error::new_spanned(input, "a kernel is a free function"));
        };
        let ty = &input.ty;
        if input
            .attrs
            .extract_if(.., |attribute| attribute.path().is_ident("lds"))
            .count()
            > 0
        {
            let field = Index::from(lds_types.len());
            lds_types.push(referent(ty)?.clone());
            decoded.push(quote!(#launch::lds_param(&#lds.#field, &#lifetime)));
            continue;
        }
        let param = quote!(<#ty as #launch::Param>);
        let [raw, extra] = ["raw", "extra"].map(|part| private(&format!("{part}{index}")));
        let (host, param_name) = match &*input.pat {
            Pat::Ident(pattern) => (&pattern.ident, pattern.ident.unraw().to_string()),
            _ => (&raw, String::new()),
        };
        param_names.push(param_name);
        layouts.push(quote!(#param::PARAM_LAYOUT));
        entry_params.push(quote!(#raw: #param::Raw, #extra: #param::Extra));
        decoded.push(quote!(#param::decode(&#raw, #extra)));
        host_params.push(quote!(#host: #param::Host<'call>));
        encoded.push(quote!(#param::encode(#host, &mut #call);));
    }
    let zero_lds = (!lds_types.is_empty()).then(
        || quote!(let (#lds, #lifetime) = (::wavelock::workgroup::lds::<(#(#lds_types,)*)>(), ());),
    );
    let host_safety = &body.sig.safety;
    let is_unsafe = matches!(host_safety, Safety::Unsafe(_));
    let Exports {
        entry,
        declaration,
        checks,
    } = Exports::of(&export);
    let count = layouts.len();

    Ok(quote! {
        ::wavelock::__gpu_or_cpu! {{
            ::wavelock::__entry_point! {
                #(#attributes)*
                #entry
                #[allow(unknown_lints, improper_ctypes_definitions, improper_gpu_kernel_arg)]
                #[allow(clippy::missing_safety_doc, clippy::too_many_arguments)]
                #visibility fn #name(#(#entry_params),*) {
                    #checks
                    const _: () = {
                        #declaration
                        static __WAVELOCK_DECLARATION: #launch::Declaration<#count> =
                            #launch::Declaration::new(#is_unsafe, [#(#layouts),*]);
                    };
                    #[inline(always)]
                    #body
                    #[allow(unused_unsafe)]
                    unsafe {
                        #zero_lds
                        #inner(#(#decoded),*)
                    }
                }
            }
        } {
            #(#attributes)*
            #visibility #host_safety fn #name<'call>(#(#host_params),*) -> #launch::Call<'call> {
                #body
                let _ = #inner;
                #[allow(unused_mut)]
                let mut #call = #launch::Call::new(#export).declared(#is_unsafe, &[#(#param_names),*]);
                #(#encoded)*
                #call
            }
        }}
    })
}

/// What gives a kernel its symbols, which may differ from one architecture to the next.
#[derive(Default)]
struct Exports {
    /// Attributes for the entry point.
    entry: TokenStream,
    /// Attributes for its `Declaration`.
    declaration: TokenStream,
    /// Items that refuse a name which cannot work.
    checks: TokenStream,
}

impl Exports {
    fn of(name: &Expr) -> Self {
        let mut exports = Self::default();
        for architecture in &ARCHITECTURES {
            let (arch, symbol) = (architecture.name, architecture.symbol(name));
            let export =
                |symbol| quote!(#[cfg_attr(target_arch = #arch, unsafe(export_name = #symbol))]);
            exports
                .declaration
                .extend(export(quote!(::core::concat!(#symbol, "$params"))));
            exports.entry.extend(export(symbol));
            let check = architecture.check(name);
            exports
                .checks
                .extend(check.map(|check| quote!(#[cfg(target_arch = #arch)] #check)));
        }
        exports
    }
}

/// An identifier of the macro's own. Hygiene keeps it from the user's variables, but not from their
/// functions, constants and statics, so it has a prefix too.
fn private(name: &str) -> Ident {
    format_ident!("__wavelock_{name}", span = Span::mixed_site())
}

/// The `T` of `&T`, looking through the invisible group that `macro_rules!` puts round a type.
fn referent(ty: &Type) -> Result<&Type> {
    match ty {
        Type::Group(group) => referent(&group.elem),
        Type::Reference(reference) if reference.mutability.is_none() => Ok(&reference.elem),
        _ => Err(Error::new_spanned(
            ty,
            "an `#[lds]` parameter is a shared reference",
        )),
    }
}
