#ifndef MLA_MLA_OPS_TD
#define MLA_MLA_OPS_TD

include "MLA/MLAAttentionOps.td"
include "MLA/MLACacheOps.td"
include "MLA/MLAServingOps.td"
include "MLA/MLAStateOps.td"
include "MLA/MLAVariantOps.td"
include "MLA/MLAWorkOps.td"

#endif
