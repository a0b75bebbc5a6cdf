// Package dek makes and opens the data encryption keys of Parquet files.
//
// A master key in the KMS wraps a key-encryption key (KEK), which wraps each
// data key (DEK) locally. Both wrapped keys travel in the file, as the PKMT1
// key material of the Parquet key tools. Start with [NewKeyring].
package dek

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"sync/atomic"
	"time"

	"github.com/holonomy-go/holonomy/ports"
)

const (
	defaultTTL = 15 * time.Minute
	keyBytes   = 32
	kekIDBytes = 16

	// AES-GCM with random nonces is good for 2^32 encryptions under one key. The
	// margin is for the files that are still being written when a DEK retires.
	retireAfter = 1 << 28
)

// Options configure a [Keyring].
type Options struct {
	// TTL is how long a key stays cached. Zero means 15 minutes.
	TTL time.Duration
	// Now is the clock. It is required.
	Now func() time.Time
	// Unbound leaves the context out of wrap requests, so that a wrapped key is
	// the provider's usual ciphertext and any client of that KMS can unwrap it.
	Unbound bool
}

// A Keyring issues and opens data keys, and caches them so that the KMS is
// rarely called. It is safe for concurrent use.
type Keyring struct {
	kms  ports.KMS
	opts Options

	deks *cache[Request]
	keks *cache[kekScope]
	// Only the KMS fills opened: that a caller may wrap does not show that it may unwrap.
	opened *cache[wrappedKey]
}

type kekScope struct {
	masterKeyID string
	context     ports.KeyContext
}

// A wrappedKey holds digests, so that a file cannot choose how large the cache grows.
type wrappedKey struct {
	masterKeyID    string
	kekID, wrapped [sha256.Size]byte
}

// NewKeyring returns a Keyring with empty caches. With a nil kms, every
// request for a key fails with [ports.ErrInvalid].
func NewKeyring(kms ports.KMS, opts Options) *Keyring {
	opts.TTL = cmp.Or(opts.TTL, defaultTTL)
	return &Keyring{
		kms:    kms,
		opts:   opts,
		deks:   newCache[Request](opts.Now),
		keks:   newCache[kekScope](opts.Now),
		opened: newCache[wrappedKey](opts.Now),
	}
}

// A Request says what a data key is for. Only equal requests share a key.
type Request struct {
	MasterKeyID, Target string
	// Column is any text that tells the target's columns apart, and is empty for the footer.
	Column  string
	Footer  bool
	Context ports.KeyContext
}

// A Key is a data key for writing.
type Key struct {
	// Bytes is the caller's own copy of the 256-bit key.
	Bytes []byte
	// Metadata is the key material to store in the file. It is not secret.
	Metadata []byte

	spent *atomic.Int64
}

// Spend counts encryptions made with the key, which stops being issued long
// before they could wear it out. It is safe for concurrent use.
func (k *Key) Spend(encryptions int) {
	k.spent.Add(int64(min(max(encryptions, 0), retireAfter)))
}

// Issue returns the data key for a request, making one if none is cached.
func (r *Keyring) Issue(ctx context.Context, req Request) (*Key, error) {
	dek, err := r.deks.get(ctx, req, func(ctx context.Context) (secret, error) { return r.newDEK(ctx, req) })
	if err != nil {
		return nil, err
	}
	return &Key{Bytes: dek.key, Metadata: dek.material.encode(req.Footer), spent: dek.spent}, nil
}

func (r *Keyring) newDEK(ctx context.Context, req Request) (secret, error) {
	scope := kekScope{req.MasterKeyID, req.Context}
	kek, err := r.keks.get(ctx, scope, func(ctx context.Context) (secret, error) { return r.newKEK(ctx, scope) })
	if err != nil {
		return secret{}, err
	}
	defer clear(kek.key)
	// A DEK expires with its KEK, so that one TTL after a permission is
	// withdrawn no file is written under it.
	dek := secret{key: random(keyBytes), material: kek.material, expires: kek.expires}
	return dek, dek.material.sealDEK(kek.key, dek.key)
}

func (r *Keyring) newKEK(ctx context.Context, scope kekScope) (secret, error) {
	key := random(keyBytes)
	wrapped, err := r.Wrap(ctx, scope.masterKeyID, key, scope.context)
	return secret{
		key:      key,
		material: material{MasterKeyID: scope.masterKeyID, KEKID: random(kekIDBytes), WrappedKEK: wrapped},
		expires:  r.opts.Now().Add(r.opts.TTL),
	}, err
}

// Open returns the data key that some key material holds, single or double
// wrapped. The caller owns the result and wipes it.
//
// Damaged material is [ports.ErrCorrupt]. A master key that is refused or not
// there is [ports.ErrDenied], and so is material of another shape or version.
func (r *Keyring) Open(ctx context.Context, metadata []byte) ([]byte, error) {
	m, err := parseMaterial(metadata)
	if err != nil {
		return nil, err
	}
	if r.kms == nil {
		return nil, errNoKMS
	}
	wrapped := m.WrappedDEK
	if m.DoubleWrapping {
		wrapped = m.WrappedKEK
	}
	name := wrappedKey{m.MasterKeyID, sha256.Sum256(m.KEKID), sha256.Sum256([]byte(wrapped))}
	outer, err := r.opened.get(ctx, name, func(ctx context.Context) (secret, error) {
		key, err := r.Unwrap(ctx, m.MasterKeyID, wrapped)
		if err == nil {
			err = checkSize(key)
		}
		return secret{key: key, expires: r.opts.Now().Add(r.opts.TTL)}, err
	})
	if err != nil || !m.DoubleWrapping {
		return outer.key, err
	}
	defer clear(outer.key)
	return m.openDEK(outer.key)
}

// Close wipes the cached keys and ends the KMS calls that would fill the
// caches. Issue and Open fail from then on.
func (r *Keyring) Close() {
	r.deks.close()
	r.keks.close()
	r.opened.close()
}

func random(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.Read(b) // it never fails
	return b
}
