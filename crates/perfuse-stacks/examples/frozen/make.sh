#!/bin/sh
# Makes the other files of this folder from program.c. Run it there, on x86-64.
set -eu
compile() {
    cc -O2 -g -fPIE -fno-stack-protector -fomit-frame-pointer -ffile-prefix-map="$PWD"=/frozen -c program.c "$@"
}
compile -o first.o
compile -o second.o -DSECOND
cc -nostdlib -static-pie -Wl,--build-id,-z,noseparate-code,-z,norelro first.o second.o -o program
rm first.o second.o
strip program -o stripped
# Of the mappings, the range and the offset of the program's code are kept.
./program 2>&1 >state | awk '$2 == "r-xp" && $6 ~ /program$/ { print $1, $3 }' >mapping
chmod -x program stripped
