package parquet

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/subtle"
	"encoding/binary"
	"slices"
)

// A module is a part of a file that is encrypted by itself.
type module byte

const (
	moduleFooter module = iota
	moduleColumnMetaData
	moduleDataPage
	moduleDictionaryPage
	moduleDataPageHeader
	moduleDictionaryPageHeader
	moduleColumnIndex
	moduleOffsetIndex
	moduleBloomFilterHeader
	moduleBloomFilterBitset
)

const (
	lengthBytes    = 4
	nonceBytes     = 12
	tagBytes       = 16
	signatureBytes = nonceBytes + tagBytes
	sealOverhead   = lengthBytes + signatureBytes
)

// A place ties a module to its file and position, so that it cannot be moved.
type place struct {
	file                []byte
	group, column, page int
}

func (p place) aad(m module) []byte {
	aad := append(slices.Clip(p.file), byte(m))
	if m != moduleFooter {
		aad = binary.LittleEndian.AppendUint16(aad, uint16(p.group))
		aad = binary.LittleEndian.AppendUint16(aad, uint16(p.column))
	}
	if m == moduleDataPage || m == moduleDataPageHeader {
		aad = binary.LittleEndian.AppendUint16(aad, uint16(p.page))
	}
	return aad
}

// A sealer holds one key. It is safe for concurrent use.
type sealer struct{ gcm cipher.AEAD }

func newSealer(key []byte) (*sealer, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, corrupt("its key is not an AES key: %w", err)
	}
	gcm, err := cipher.NewGCM(block)
	return &sealer{gcm}, err
}

// seal appends a module: its length, a random nonce, the ciphertext and the tag.
func (s *sealer) seal(dst, plain, aad []byte) []byte {
	var nonce [nonceBytes]byte
	rand.Read(nonce[:])
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(plain)+signatureBytes))
	return s.gcm.Seal(append(dst, nonce[:]...), nonce[:], plain, aad)
}

// sealInPlace overwrites plain with its ciphertext, and returns what goes before and after that in a module.
func (s *sealer) sealInPlace(plain, aad []byte) (head, ciphertext, tag []byte) {
	head = binary.LittleEndian.AppendUint32(nil, uint32(len(plain)+signatureBytes))
	head = append(head, make([]byte, nonceBytes)...)
	nonce := head[lengthBytes:]
	rand.Read(nonce)
	// GCM puts the tag straight after the ciphertext, where the next page may be.
	plain = slices.Grow(plain, tagBytes)
	after := plain[len(plain):][:tagBytes]
	saved := [tagBytes]byte(after)
	s.gcm.Seal(plain[:0], nonce, plain, aad)
	tag = slices.Clone(after)
	copy(after, saved[:])
	return head, plain, tag
}

var errAuthentication = corrupt("it fails authentication: the file is damaged or has been tampered with")

// isModule reports whether sealed is as long as it says, and long enough.
func isModule(sealed []byte) bool {
	return len(sealed) >= sealOverhead && uint64(binary.LittleEndian.Uint32(sealed)) == uint64(len(sealed)-lengthBytes)
}

// open decrypts a module in place.
func (s *sealer) open(sealed, aad []byte) ([]byte, error) {
	if !isModule(sealed) {
		return nil, errAuthentication
	}
	nonce, ciphertext := sealed[lengthBytes:][:nonceBytes], sealed[lengthBytes+nonceBytes:]
	plain, err := s.gcm.Open(ciphertext[:0], nonce, ciphertext, aad)
	if err != nil {
		return nil, errAuthentication
	}
	return plain, nil
}

// sign returns the nonce and the tag that sealing a plaintext footer gives.
func (s *sealer) sign(footer, aad []byte) []byte {
	sealed := s.seal(nil, footer, aad)
	return slices.Concat(sealed[lengthBytes:][:nonceBytes], sealed[len(sealed)-tagBytes:])
}

func (s *sealer) verify(footer, signature, aad []byte) bool {
	sealed := s.gcm.Seal(nil, signature[:nonceBytes], footer, aad)
	return subtle.ConstantTimeCompare(sealed[len(footer):], signature[nonceBytes:]) == 1
}
