#ifndef MLA_MLA_ENUMS_TD
#define MLA_MLA_ENUMS_TD

include "mlir/IR/EnumAttr.td"

def MLA_FormatName : I32EnumAttr<"FormatName", "the name of a format", [
    I32EnumAttrCase<"bf16", 0>, I32EnumAttrCase<"fp16", 1>, I32EnumAttrCase<"fp8", 2>,
    I32EnumAttrCase<"mxfp4", 3>, I32EnumAttrCase<"fp8_block", 4>]> {
  let cppNamespace = "::mlac::mla";
}

def MLA_Padded : I32EnumAttr<"Padded", "the results whose padding is written", [
    I32EnumAttrCase<"none", 0>, I32EnumAttrCase<"out", 1>, I32EnumAttrCase<"lse", 2>,
    I32EnumAttrCase<"both", 3>]> {
  let cppNamespace = "::mlac::mla";
}

#endif
