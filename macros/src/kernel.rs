//! `#[kernel]`: one function becomes an entry point on the GPU and a typed call on the host.

use std::mem;

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use syn::{
    Error, Expr, FnArg, Ident, Index, ItemFn, Pat, Result, ReturnType, Type, Visibility,
    parse_quote,
};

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
    let name = mem::replace(&mut body.sig.ident, format_ident!("__kernel"));
    let visibility = mem::replace(&mut body.vis, Visibility::Inherited);
    let attributes = mem::take(&mut body.attrs);
    let export = export.unwrap_or_else(|| parse_quote!(::core::stringify!(#name)));

    let launch = quote!(::wavelock::launch);
    let [call, lds, lifetime] =
        ["call", "lds", "lifetime"].map(|name| Ident::new(name, Span::mixed_site()));
    let (mut entry_params, mut decoded, mut lds_types) = (vec![], vec![], vec![]);
    let (mut host_params, mut encoded) = (vec![], vec![]);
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
        let [raw, extra] = ["raw", "extra"].map(|part| format_ident!("__{part}{index}"));
        let host = match &*input.pat {
            Pat::Ident(pattern) => &pattern.ident,
            _ => &raw,
        };
        entry_params.push(quote!(#raw: #param::Raw, #extra: #param::Extra));
        decoded.push(quote!(#param::decode(&#raw, #extra)));
        host_params.push(quote!(#host: #param::Host<'call>));
        encoded.push(quote!(#param::encode(#host, &mut #call);));
    }
    let zero_lds = (!lds_types.is_empty()).then(
        || quote!(let (#lds, #lifetime) = (::wavelock::workgroup::lds::<(#(#lds_types,)*)>(), ());),
    );
    let host_safety = &body.sig.safety;

    Ok(quote! {
        ::wavelock::__gpu_or_cpu! {{
            ::wavelock::__entry_point! {
                #(#attributes)*
                #[unsafe(export_name = #export)]
                #[allow(unknown_lints, improper_ctypes_definitions, improper_gpu_kernel_arg)]
                #[allow(clippy::missing_safety_doc, clippy::too_many_arguments)]
                #visibility fn #name(#(#entry_params),*) {
                    #[inline(always)]
                    #body
                    #[allow(unused_unsafe)]
                    unsafe {
                        #zero_lds
                        __kernel(#(#decoded),*)
                    }
                }
            }
        } {
            #(#attributes)*
            #visibility #host_safety fn #name<'call>(#(#host_params),*) -> #launch::Call<'call> {
                #body
                let _ = __kernel;
                #[allow(unused_mut)]
                let mut #call = #launch::Call::new(#export);
                #(#encoded)*
                #call
            }
        }}
    })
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
