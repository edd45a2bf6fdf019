// The committed op and pass pages are those that the build generates. If this fails, run
// scripts/update-reference.sh.

// RUN: diff -ru %S/../../docs/reference %build/docs/reference
