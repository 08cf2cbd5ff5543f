# shellcheck shell=bash
# Real registries as a company has them: TLS, a password, and a mirror that wants a client certificate.
# skopeo is given the same files, and must come to the same result.
source .ci/lib.sh

# podman keeps logins under /run, so the check gets a /run of its own.
if [[ -z ${HAS_OWN_RUN:-} ]]; then
  HAS_OWN_RUN=1 exec unshare --mount bash -c "mount -t tmpfs tmpfs /run && exec bash ${0@Q}"
fi
export HOME=$SCRATCH/home
unset XDG_RUNTIME_DIR XDG_CONFIG_HOME REGISTRY_AUTH_FILE DOCKER_CONFIG
settings=$HOME/.config/containers
mkdir -p "$settings"/{registries.conf.d,certs.d/127.0.0.1:500{1,2}}

# The origin's certificate is self-signed and marked as a CA. The client's is of version 1.
new_key() { openssl req -newkey rsa:2048 -nodes -subj "/CN=$1" -keyout "$SCRATCH/$1.key" "${@:2}" 2>/dev/null; }
sign() { openssl x509 -req -CA "$SCRATCH/ca.crt" -CAkey "$SCRATCH/ca.key" -out "$SCRATCH/$1.crt" "${@:2}" 2>/dev/null; }
new_key origin -x509 -addext subjectAltName=IP:127.0.0.1 -out "$SCRATCH/origin.crt"
new_key ca -x509 -out "$SCRATCH/ca.crt"
new_key mirror | sign mirror -extfile <(echo subjectAltName=IP:127.0.0.1)
new_key client | sign client
TLS="certificate: $SCRATCH/origin.crt, key: $SCRATCH/origin.key" registry 5001 user secret
origin_process=${registries[-1]}
TLS="certificate: $SCRATCH/mirror.crt, key: $SCRATCH/mirror.key, clientcas: [$SCRATCH/ca.crt]" registry 5002
origin=127.0.0.1:5001/acme/catalog mirror=127.0.0.1:5002/copies/acme/catalog
packages() { "$OLMCAT" list "$@" -o json | jq -r '[.packages[].name] | join(" ")'; }

echo "TLS and a password"
expect_error "--ca-file" "$OLMCAT" image catalogs --to "docker://$origin:v1"
expect_error "wants a password" "$OLMCAT" image catalogs --to "docker://$origin:v1" --ca-file "$SCRATCH/origin.crt"
cp "$SCRATCH/origin.crt" "$settings/certs.d/127.0.0.1:5001/ca.crt"
skopeo login --username user --password secret 127.0.0.1:5001/acme
[[ -s /run/containers/0/auth.json ]] || fail "skopeo keeps the login elsewhere"
pinned=$("$OLMCAT" image catalogs --to "docker://$origin:v1")
[[ $(skopeo inspect "docker://$origin:v1" | jq -r .Digest) == "${pinned#*@}" ]] || fail "skopeo sees another digest"
[[ $(packages "docker://$origin:v1") == "buoy lighthouse tugboat" ]] || fail "the pull differs"
expect_error "wants a password" "$OLMCAT" list docker://127.0.0.1:5001/other/catalog:v1

echo "A mirror that wants a client certificate"
cp "$SCRATCH/ca.crt" "$settings/certs.d/127.0.0.1:5002/"
expect_error "wants a client certificate" "$OLMCAT" image catalogs/buoy --to "docker://$mirror:v1"
cp "$SCRATCH/client.crt" "$settings/certs.d/127.0.0.1:5002/client.cert"
cp "$SCRATCH/client.key" "$settings/certs.d/127.0.0.1:5002/"
copy=$("$OLMCAT" image catalogs/buoy --to "docker://$mirror:v1")
skopeo copy --quiet "docker://$origin:v1" "docker://$origin:only-here"
cat >"$settings/registries.conf.d/mirror.conf" <<TOML
[[registry]]
location = "127.0.0.1:5001"
[[registry.mirror]]
location = "127.0.0.1:5002/copies"
TOML
[[ $(skopeo inspect --no-tags "docker://$origin:v1" | jq -r .Digest) == "${copy#*@}" ]] || fail "skopeo does not use the mirror"
[[ $(packages "docker://$origin:v1") == buoy ]] || fail "olmcat does not use the mirror"
[[ $(packages "docker://$origin:only-here") == "buoy lighthouse tugboat" ]] || fail "olmcat does not fall back to the origin"

echo "An archive that skopeo wrote"
skopeo copy --quiet "docker://$origin:only-here" "docker-archive:$SCRATCH/saved.tar:example.com/catalog:v1"
"$OLMCAT" diff catalogs "docker-archive:$SCRATCH/saved.tar" -o json | jq -e '.changes == []' >/dev/null || fail "the archive differs"

echo "A blocked origin, and then one that is down"
sed -i '2a blocked = true' "$settings/registries.conf.d/mirror.conf"
[[ $(packages "docker://$origin:v1") == buoy ]] || fail "the mirror of a blocked registry is not used"
if skopeo inspect --no-tags "docker://$origin:only-here" &>/dev/null; then fail "skopeo does not keep to the block"; fi
expect_error "127.0.0.1:5002 has no such image" "$OLMCAT" list "docker://$origin:only-here"
expect_error "is blocked by" "$OLMCAT" image catalogs --to "docker://$origin:v2"
rm "$settings/registries.conf.d/mirror.conf"
kill "$origin_process"
wait "$origin_process" || true
[[ $(packages "docker://$pinned") == "buoy lighthouse tugboat" ]] || fail "an image in the cache needs the network"

echo "The HTTP port, as curl sees it"
cp "$SCRATCH/origin.crt" "$SCRATCH/tls.crt" && cp "$SCRATCH/origin.key" "$SCRATCH/tls.key"
serve 50051 catalogs --http 127.0.0.1:8443 --tls-cert "$SCRATCH/tls.crt" --tls-key "$SCRATCH/tls.key"
curl -fsS --cacert "$SCRATCH/origin.crt" https://127.0.0.1:8443/readyz
cp "$SCRATCH/mirror.crt" "$SCRATCH/tls.crt" && cp "$SCRATCH/mirror.key" "$SCRATCH/tls.key"
curl -fsS --cacert "$SCRATCH/ca.crt" https://127.0.0.1:8443/readyz
