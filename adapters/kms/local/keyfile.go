package local

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"

	"github.com/holonomy-go/holonomy/ports"
)

const (
	keyFileVersion = 1
	masterKeyBytes = 32
)

// A keyFile is the JSON of one master key. It is written once and never changed.
type keyFile struct {
	Version int `json:"version"`
	// KeyID is for people: a key is found by its file's name.
	KeyID string `json:"key_id"`
	// Fingerprint also shows whether Key has been damaged.
	Fingerprint string `json:"fingerprint"`
	Key         []byte `json:"key"`
}

type masterKey struct {
	aead        cipher.AEAD
	fingerprint string
}

func fingerprint(key []byte) string {
	h := sha256.New()
	h.Write([]byte("holonomy local master key\x00"))
	h.Write(key)
	return hex.EncodeToString(h.Sum(nil)[:8])
}

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9]+`)

// path gives every id a file of its own inside the keyring, also where the file
// system ignores case. The hash does that; the label is for people.
func (k *KMS) path(keyID string) string {
	label := strings.ToLower(unsafeInName.ReplaceAllString(keyID, "_"))
	sum := sha256.Sum256([]byte(keyID))
	return filepath.Join(k.dir, fmt.Sprintf("%.40s-%x.key", label, sum[:16]))
}

func (k *KMS) load(ctx context.Context, keyID string) (masterKey, error) {
	path := k.path(keyID)
	data, err := os.ReadFile(path)
	defer clear(data)
	if errors.Is(err, fs.ErrNotExist) {
		return masterKey{}, ports.Errorf(ports.ErrNotFound, "the keyring %s has no file %s; copy it there, or set kms.keyring to the keyring that wrote the data", k.dir, filepath.Base(path))
	} else if err != nil {
		return masterKey{}, k.failure(err)
	}
	k.warnIfExposed(ctx, path)
	master, err := parseKeyFile(data)
	if err != nil {
		return masterKey{}, fmt.Errorf("the master key file %s %w", path, err)
	}
	return master, nil
}

func parseKeyFile(data []byte) (masterKey, error) {
	var file keyFile
	err := json.Unmarshal(data, &file) // its error may quote the key
	defer clear(file.Key)
	if file.Version > keyFileVersion {
		return masterKey{}, ports.Errorf(errors.ErrUnsupported,
			"has version %d; upgrade Holonomy to use it", file.Version)
	}
	if err != nil || file.Version != keyFileVersion || len(file.Key) != masterKeyBytes || fingerprint(file.Key) != file.Fingerprint {
		return masterKey{}, ports.Errorf(ports.ErrCorrupt, "is damaged; restore it from a backup")
	}
	block, err := aes.NewCipher(file.Key)
	if err != nil {
		return masterKey{}, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return masterKey{aead, file.Fingerprint}, err
}

// warnIfExposed does not refuse, because mounted secrets often have such modes.
func (k *KMS) warnIfExposed(ctx context.Context, path string) {
	info, err := os.Stat(path)
	if err != nil || info.Mode().Perm()&0o077 == 0 || runtime.GOOS == "windows" {
		return
	}
	if _, warned := k.exposed.LoadOrStore(path, true); !warned {
		k.logger.WarnContext(ctx, fmt.Sprintf("the master key file %s is open to other users; restrict it with chmod 600", path))
	}
}

// create makes a master key, unless someone else gets there first. A hard link
// gives the key its name: unlike a rename it never replaces a file, and unlike
// an exclusive create it never shows half of one.
func (k *KMS) create(ctx context.Context, keyID string) error {
	if err := makeDir(k.dir); err != nil {
		return k.failure(err)
	}
	temp, err := os.CreateTemp(k.dir, ".new-*") // with mode 0600
	if err != nil {
		return k.failure(err)
	}
	defer func() { _ = os.Remove(temp.Name()) }()

	key := make([]byte, masterKeyBytes)
	_, _ = rand.Read(key) // it never fails
	defer clear(key)
	err = json.NewEncoder(temp).Encode(keyFile{keyFileVersion, keyID, fingerprint(key), key})
	if err := errors.Join(err, temp.Sync(), temp.Close()); err != nil {
		return k.failure(err)
	}
	if err := os.Link(temp.Name(), k.path(keyID)); errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return k.failure(fmt.Errorf("%w (its file system must support hard links)", err))
	}
	k.logger.WarnContext(ctx, fmt.Sprintf("created the master key %q in %s; back up that directory, because without it the data cannot be read", keyID, k.dir))
	return nil
}

// makeDir syncs every parent, not knowing which of them another process has just made.
func makeDir(dir string) error {
	dir, err := filepath.Abs(dir)
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	for err == nil && dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
		err = syncDir(dir)
	}
	return err
}

// syncDir succeeds where a directory cannot be synced at all: on Windows, on
// some mounts, and without the permission to read it.
func syncDir(dir string) error {
	f, err := os.Open(dir)
	if err == nil {
		err = errors.Join(f.Sync(), f.Close())
	}
	if runtime.GOOS == "windows" || errors.Is(err, fs.ErrPermission) || errors.Is(err, errors.ErrUnsupported) ||
		errors.Is(err, syscall.EINVAL) || errors.Is(err, syscall.EROFS) {
		return nil
	}
	return err
}

func (k *KMS) failure(err error) error {
	kind := ports.ErrUnavailable
	if errors.Is(err, fs.ErrPermission) {
		kind = ports.ErrDenied
	}
	return ports.Errorf(kind, "the keyring %s cannot be used: %w; check it, or set kms.keyring", k.dir, err)
}
