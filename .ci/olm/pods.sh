# shellcheck shell=bash
# A real OLM runs olmcat's images as pods: plainly, with extractContent, and with olmcat as its --opmImage.
source .ci/lib.sh

export_server_image "$SCRATCH/olmcat"

# Of a flag that is given twice, OLM takes the last.
mkdir "$SCRATCH/olm"
ln -s "$OLM_BIN"/{olm,opm,cpb,copy-content} "$SCRATCH/olm"
for server in opm olmcat; do
  # shellcheck disable=SC2016
  printf '#!/bin/sh\nexec %q "$@" --opmImage 127.0.0.1:5000/%s\n' "$OLM_BIN/catalog" $server >"$SCRATCH/olm/catalog"
  chmod +x "$SCRATCH/olm/catalog"
  OLM_BIN=$SCRATCH/olm with_node bash .ci/node/installs.sh with_$server
  rm -rf "$SCRATCH/rig"
done
