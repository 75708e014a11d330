# shellcheck shell=bash
# Drives the node at $ANVIL_URL, started with --no-mining: transactions wait for `mine`. Amounts are in base units.

PAYER=0xf39Fd6e51aad88F6F4ce6aB8827279cffFb92266

# rpc METHOD [JSON...]
rpc() {
    local IFS=,
    curl --silent --show-error --noproxy '*' --header 'content-type: application/json' "$ANVIL_URL" \
        --data "{\"jsonrpc\": \"2.0\", \"id\": 1, \"method\": \"$1\", \"params\": [${*:2}]}" |
        jq -r 'if .error then error(.error.message) else .result end'
}

head_block() { echo $(($(rpc eth_blockNumber))); }

mine() { rpc anvil_mine "$1" >/dev/null; }

# word NUMBER|ADDRESS: as the ABI encodes it.
word() { if [[ $1 == 0x* ]]; then printf '%024d%s' 0 "${1#0x}"; else printf '%064x' "$1"; fi; }

# send TO WEI DATA, where TO is JSON.
send() {
    rpc eth_sendTransaction \
        "{\"from\": \"$PAYER\", \"to\": $1, \"value\": \"$(printf '0x%x' "$2")\", \"data\": \"0x$3\", \"gas\": \"0x200000\"}"
}

# deploy CONTRACT [ARGUMENTS]: mines it, and prints its address.
deploy() {
    local hash
    hash=$(send null 0 "$(<"$ROOT/contracts/artifacts/$1.hex")${2:-}")
    mine 1
    rpc eth_getTransactionReceipt "\"$hash\"" | jq -er .contractAddress
}

# pay TO WEI
pay() { send "\"$1\"" "$2" '' >/dev/null; }

# pay_token TOKEN TO AMOUNT: transfer(TO, AMOUNT)
pay_token() { send "\"$1\"" 0 "a9059cbb$(word "$2")$(word "$3")" >/dev/null; }

# pay_from_contract BATCH_PAYER TO WEI: payNative([TO], [WEI])
pay_from_contract() {
    send "\"$1\"" "$3" "f5d7dfcc$(word 64)$(word 128)$(word 1)$(word "$2")$(word 1)$(word "$3")" >/dev/null
}
