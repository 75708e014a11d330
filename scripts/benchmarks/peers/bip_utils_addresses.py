"""bip_utils_addresses.py XPUB COUNT: prints the first addresses, derived only, and without checksums."""

import sys

from bip_utils import Bip32Slip10Secp256k1, EthAddrEncoder  # type: ignore[import-not-found]

receiving = Bip32Slip10Secp256k1.FromExtendedKey(sys.argv[1]).ChildKey(0)
keys = (receiving.ChildKey(index).PublicKey().KeyObject() for index in range(int(sys.argv[2])))
print("\n".join(EthAddrEncoder.EncodeKey(key, skip_chksum_enc=True) for key in keys))
