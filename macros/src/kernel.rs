//! `#[kernel]`: one function becomes an entry point on the GPU and a typed call on the host.

use std::mem;

use proc_macro2::TokenStream;
use quote::quote;
use syn::{
    Error, Expr, GenericParam, Ident, ItemFn, PathSegment, Result, ReturnType, Safety, Token,
    Visibility, ext::IdentExt, meta::ParseNestedMeta, parenthesized, parse::Parse, parse_quote,
};

use crate::generics::Instance;
use crate::signature::{Signature, private};
use crate::symbol::ARCHITECTURES;

/// What is in the parentheses of `#[kernel(...)]`.
#[derive(Default)]
pub(crate) struct Options {
    name: Option<Expr>,
    max_workgroup_size: Option<Expr>,
    instances: Vec<PathSegment>,
}

impl Options {
    pub(crate) fn parse(&mut self, meta: &ParseNestedMeta) -> Result<()> {
        if meta.path.is_ident("name") {
            self.name = Some(meta.value()?.parse()?);
        } else if meta.path.is_ident("max_workgroup_size") {
            self.max_workgroup_size = Some(meta.value()?.parse()?);
        } else if meta.path.is_ident("instances") {
            let list;
            parenthesized!(list in meta.input);
            self.instances
                .extend(list.parse_terminated(PathSegment::parse, Token![,])?);
        } else {
            return Err(meta.error(
                "expected `name = \"...\"`, `max_workgroup_size = ...` or `instances(...)`",
            ));
        }
        Ok(())
    }
}

pub(crate) fn expand(options: &Options, function: ItemFn) -> Result<TokenStream> {
    if let ReturnType::Type(_, output) = &function.sig.output {
        let message = "a kernel returns nothing: write results through a parameter";
        return Err(Error::new_spanned(output, message));
    }
    let (name, generics) = (&function.sig.ident, &function.sig.generics);
    if options.instances.is_empty() {
        let mut params = generics.params.iter();
        if params.any(|param| !matches!(param, GenericParam::Lifetime(_))) {
            let message = format!(
                "name each instance of a generic kernel: `#[kernel(instances({name}_a<...>, \
                 {name}_b<...>))]`"
            );
            return Err(Error::new_spanned(generics, message));
        }
        return instantiate(options, function.clone(), name, &Instance::default());
    }
    if let Some(name) = &options.name {
        return Err(Error::new_spanned(name, "each instance has its own name"));
    }
    let expand = |each: &PathSegment| {
        let instance = Instance::new(generics, each)?;
        instantiate(options, function.clone(), &each.ident, &instance)
    };
    options.instances.iter().map(expand).collect()
}

fn instantiate(
    options: &Options,
    mut body: ItemFn,
    name: &Ident,
    instance: &Instance,
) -> Result<TokenStream> {
    // The user's function moves inside both expansions, so the host type-checks it too.
    let [inner, call] = ["kernel", "call"].map(private);
    body.sig.ident = inner.clone();
    let visibility = mem::replace(&mut body.vis, Visibility::Inherited);
    let attributes = mem::take(&mut body.attrs);
    let plain_name = name.unraw().to_string();
    let export = options.name.clone();
    let export = export.unwrap_or_else(|| parse_quote!(#plain_name));

    let signature = Signature::new(body.sig.inputs.iter_mut(), instance)?;
    let (prologue, turbofish) = (signature.prologue(), instance.turbofish());
    let Signature {
        entry_params,
        arguments,
        host_params,
        encoding,
        layouts,
        names,
        ..
    } = signature;
    let host_safety = &body.sig.safety;
    let is_unsafe = matches!(host_safety, Safety::Unsafe(_));
    let Exports {
        entry,
        declaration,
        limit,
        checks,
    } = Exports::of(&export);
    let (launch, count) = (quote!(::wavelock::launch), layouts.len());

    let max = options.max_workgroup_size.iter();
    let max = max
        .map(|it| instance.apply(it))
        .collect::<Result<Vec<_>>>()?;
    let max =
        Vec::from_iter(max.iter().map(
            |max| quote!(const { #launch::workgroup_limit((#max) as ::core::primitive::u64) }),
        ));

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
                        #(#limit static __WAVELOCK_LIMIT: ::core::primitive::u32 = #max;)*
                    };
                    #[inline(always)]
                    #body
                    #[allow(unused_unsafe)]
                    unsafe {
                        #prologue
                        #(#launch::check_workgroup_size(#max);)*
                        #inner #turbofish(#(#arguments),*)
                    }
                }
            }
        } {
            #(#attributes)*
            #visibility #host_safety fn #name<'call>(#(#host_params),*) -> #launch::Call<'call> {
                #body
                {
                    // Here floats have `std`'s methods, so an import of `Float` would look unused.
                    #[allow(unused_imports)]
                    use ::wavelock::math::NotImported as _;
                    0_f32.__wavelock_import();
                }
                let _ = (#inner #turbofish, #(#max)*);
                #[allow(unused_mut)]
                let mut #call = #launch::Call::new(#export).declared(#is_unsafe, &[#(#names),*]);
                #(#encoding)*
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
    /// Attributes for the constant from which `wavelock-build` learns its largest workgroup.
    limit: TokenStream,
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
            exports.limit.extend(export(quote!(
                ::core::concat!(#symbol, "$max_workgroup_size")
            )));
            exports.entry.extend(export(symbol));
            let check = architecture.check(name);
            exports
                .checks
                .extend(check.map(|check| quote!(#[cfg(target_arch = #arch)] #check)));
        }
        exports
    }
}
