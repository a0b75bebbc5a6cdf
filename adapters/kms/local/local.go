// Package local is a KMS whose master keys are files in a directory, the
// keyring. It needs no service, and protects data as well as that directory is
// protected and backed up.
//
// A wrapped key is written as
//
//	local:v1:<the master key's fingerprint>:<nonce, ciphertext and tag in base64url>
//
// It is sealed with AES-256-GCM, and bound to the key's id and the context.
package local

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"log/slog"
	"regexp"
	"sync"

	"github.com/holonomy-go/holonomy/internal/dryrun"
	"github.com/holonomy-go/holonomy/ports"
)

const wrappedPrefix = "local:v1:"

var (
	wrappedForm = regexp.MustCompile(`^` + wrappedPrefix + `([0-9a-f]{16}):([\w-]+)$`)
	encoding    = base64.RawURLEncoding.Strict()
)

// A KMS is a [ports.KMS] over one keyring, which processes may share.
type KMS struct {
	dir    string
	logger *slog.Logger
	// exposed holds the files whose permissions have been warned about.
	exposed sync.Map
}

// New returns the KMS for the keyring in dir, and touches no file. The logger,
// which may be nil, is told when a master key is made.
func New(dir string, logger *slog.Logger) *KMS {
	if logger == nil {
		logger = slog.New(slog.DiscardHandler)
	}
	return &KMS{dir: dir, logger: logger}
}

// Wrap implements [ports.KMS]. It makes the master key if there is none, and
// returns only once that key is safely on disk.
func (k *KMS) Wrap(ctx context.Context, keyID string, key []byte, bound ports.KeyContext) (string, error) {
	switch {
	case ctx.Err() != nil:
		return "", ctx.Err()
	case k.dir == "":
		return "", ports.Errorf(ports.ErrInvalid, noKeyring)
	case keyID == "":
		return "", ports.Errorf(ports.ErrInvalid, "the master key's id is empty; set kms.key_id")
	case len(key) < 16 || len(key) > 32:
		return "", ports.Errorf(ports.ErrInvalid, "a key to wrap has 16 to 32 bytes, and this one has %d", len(key))
	}
	master, err := k.load(ctx, keyID)
	if errors.Is(err, ports.ErrNotFound) {
		if dryrun.Is(ctx) {
			return "", dryrun.ErrWouldMakeKey
		}
		if err = k.create(ctx, keyID); err == nil {
			master, err = k.load(ctx, keyID)
		}
	}
	if err != nil {
		return "", err
	}
	// Also for a key that we found: its maker may not have got this far yet.
	if err := syncDir(k.dir); err != nil {
		return "", k.failure(err)
	}
	sealed := master.aead.Seal(nil, nil, key, associatedData(keyID, bound))
	return wrappedPrefix + master.fingerprint + ":" + encoding.EncodeToString(sealed), nil
}

// Unwrap implements [ports.KMS]. A master key that has the right id but is not
// the one that wrapped the key gives [ports.ErrDenied].
func (k *KMS) Unwrap(ctx context.Context, keyID, wrapped string, bound ports.KeyContext) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	parts := wrappedForm.FindStringSubmatch(wrapped)
	if parts == nil {
		return nil, ports.Errorf(ports.ErrDenied, "the key is damaged, or was not wrapped by the local KMS; set kms.provider to the KMS that wrapped it")
	}
	if k.dir == "" {
		return nil, ports.Errorf(ports.ErrDenied, noKeyring)
	}
	master, err := k.load(ctx, keyID)
	if err != nil {
		return nil, err
	}
	if master.fingerprint != parts[1] {
		return nil, ports.Errorf(ports.ErrDenied, "wrong keyring: the key in %s has the fingerprint %s, and %s is needed; set kms.keyring to the keyring that wrote the data",
			k.dir, master.fingerprint, parts[1])
	}
	if sealed, err := encoding.DecodeString(parts[2]); err == nil {
		if key, err := master.aead.Open(nil, nil, sealed, associatedData(keyID, bound)); err == nil {
			return key, nil
		}
	}
	return nil, ports.Errorf(ports.ErrCorrupt, "the wrapped key fails authentication: it or its context was altered")
}

const noKeyring = "the local KMS has no directory for its keyring; set kms.keyring"

func associatedData(keyID string, bound ports.KeyContext) []byte {
	b := binary.BigEndian.AppendUint32([]byte(wrappedPrefix), uint32(len(keyID)))
	return append(append(b, keyID...), bound.Bytes()...)
}
