# Prints the instructions of the loop that holds the MFMAs in gfx950 assembly, and then the bytes
# that a workgroup copies to LDS in one iteration. LLVM's comments say which loop each block is in.

/^\.LBB|^; %bb/ { label = $1; gsub(/[.:]|L/, "", label); loop = "" }
/Inner Loop Header/ { loop = label }
match($0, /Header=BB[0-9_]+/) { loop = substr($0, RSTART + 7, RLENGTH - 7) }

loop && /^\t[a-z]/ { body[loop] = body[loop] $0 "\n" }
loop && /_load_dwordx4 .* lds|_load_lds_dwordx4/ { ++copies[loop] }
loop && /v_mfma/ { main = loop }

# The first kernel is the one that attends.
/max_flat_workgroup_size/ && !threads { threads = $2 }

END { printf "%s%d bytes copied\n", body[main], 16 * copies[main] * threads }
