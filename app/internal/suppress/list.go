// Package suppress keeps the values that have been erased from a dataset for good, as
// keyed hashes, and drops their rows from later loads.
package suppress

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"slices"
	"sync/atomic"

	"github.com/holonomy-go/holonomy/app/internal/jobstate"
	"github.com/holonomy-go/holonomy/app/internal/objects"
	"github.com/holonomy-go/holonomy/app/internal/write"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/ports"
)

const (
	fileName   = jobstate.OwnDir + "suppressed.json"
	format     = 1
	hashBytes  = 16
	minSecret  = 16
	mostHashes = 10_000_000
	mostBytes  = 256 << 20
)

// A list is a dataset's, as it is stored. It does not change once it has been read.
type list struct {
	Format int `json:"format"`
	// SecretCheck tells whether a secret is the one that made the hashes.
	SecretCheck []byte   `json:"secret_check"`
	Columns     []column `json:"columns"`

	at      ports.Location
	version string
}

type column struct {
	Path contract.Path `json:"path"`
	// Hashes are sorted, and have hashBytes each.
	Hashes []byte `json:"hashes"`
}

func (c column) count() int { return len(c.Hashes) / hashBytes }

func (c column) hash(i int) []byte { return c.Hashes[i*hashBytes:][:hashBytes] }

// A hasher serves one goroutine. Its key is derived from the secret, so that
// the hashes cannot be joined with those that the HASH mask shows.
type hasher struct {
	mac hash.Hash
	sum []byte
}

func newHasher(secret []byte, use string) *hasher {
	derive := hmac.New(sha256.New, secret)
	derive.Write([]byte("\x00holonomy suppression " + use))
	return &hasher{mac: hmac.New(sha256.New, derive.Sum(nil))}
}

// hash returns bytes that are good until the next call.
func (h *hasher) hash(text string) []byte {
	h.mac.Reset()
	h.mac.Write([]byte(text))
	h.sum = h.mac.Sum(h.sum[:0])
	return h.sum[:hashBytes]
}

func checkOf(secret []byte) []byte { return newHasher(secret, "check").hash("") }

// CheckSecret refuses one that is too short to keep the values from being guessed.
func CheckSecret(secret []byte) error {
	if len(secret) < minSecret {
		return ports.Errorf(ports.ErrInvalid, "suppressed values are kept as hashes, which need a secret of at least "+
			"%d bytes; set HOLONOMY_HASH_SECRET or policy.hash_secret_file", minSecret)
	}
	return nil
}

func (l *list) checkSecret(secret []byte) error {
	if err := CheckSecret(secret); err != nil {
		return fmt.Errorf("%s lists rows that must not be loaded again: %w", l.at, err)
	}
	if !hmac.Equal(l.SecretCheck, checkOf(secret)) {
		return ports.Errorf(ports.ErrInvalid, "%s lists rows that must not be loaded again, under another hash "+
			"secret than this one; set the secret that was used to erase them", l.at)
	}
	return nil
}

// errNoAnswer comes with the store's error, if that did not say whether there is a list.
var errNoAnswer = errors.New("looking for suppressed values")

// A Cache keeps the last list that was read, for the many sources of a job. It is safe for concurrent use.
type Cache struct{ last atomic.Pointer[list] }

// load returns nil if the dataset has no list. It always asks the store.
func (c *Cache) load(ctx context.Context, client *objects.Client, root ports.Location) (*list, error) {
	o, err := client.Open(ctx, root.Join(fileName))
	if errors.Is(err, ports.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("%w: %w", errNoAnswer, err)
	}
	if last := c.last.Load(); last != nil && last.at == o.Location && last.version == o.Version {
		return last, nil
	}
	text := make([]byte, min(o.Size, mostBytes))
	if err := o.Read(ctx, 0, text); err != nil {
		return nil, err
	}
	l, err := parse(text, o.Location)
	if err != nil {
		return nil, err
	}
	l.version = o.Version
	c.last.Store(l)
	return l, nil
}

func parse(text []byte, at ports.Location) (*list, error) {
	l := &list{at: at}
	err := json.Unmarshal(text, l)
	if l.Format > format {
		return nil, ports.Errorf(errors.ErrUnsupported, "%s has format %d, and this Holonomy reads up to %d; "+
			"upgrade it", at, l.Format, format)
	}
	if err != nil || l.Format < 1 || len(l.Columns) == 0 || slices.ContainsFunc(l.Columns, column.isDamaged) {
		return nil, ports.Errorf(ports.ErrCorrupt, "%s is damaged, so there is no telling whose rows must stay out; "+
			"restore it", at)
	}
	return l, nil
}

func (c column) isDamaged() bool {
	for i := 1; i < c.count(); i++ {
		if bytes.Compare(c.hash(i-1), c.hash(i)) >= 0 {
			return true
		}
	}
	return len(c.Path) == 0 || len(c.Hashes) == 0 || len(c.Hashes)%hashBytes != 0
}

// Add puts values of a column on a dataset's list. Each is spelled as scalar.Type.Format has it.
func Add(
	ctx context.Context, client *objects.Client, root ports.Location, secret []byte, path contract.Path, texts []string,
) (err error) {
	const mostTries = 20
	for range mostTries {
		err = tryAdd(ctx, client, root, secret, path, texts)
		if !errors.Is(err, ports.ErrChanged) && !errors.Is(err, ports.ErrExists) {
			break
		}
	}
	return err
}

// CheckAdd changes nothing. It refuses a list that is damaged or has another secret, as [Add] would.
func CheckAdd(ctx context.Context, client *objects.Client, root ports.Location, secret []byte) error {
	_, err := loadToAdd(ctx, client, root, secret)
	return err
}

// loadToAdd returns a list that nobody else has, which may be new.
func loadToAdd(ctx context.Context, client *objects.Client, root ports.Location, secret []byte) (*list, error) {
	l, err := new(Cache).load(ctx, client, root)
	if err != nil {
		return nil, err
	}
	if l == nil {
		l = &list{Format: format, SecretCheck: checkOf(secret), at: root.Join(fileName)}
	}
	return l, l.checkSecret(secret)
}

func tryAdd(
	ctx context.Context, client *objects.Client, root ports.Location, secret []byte, path contract.Path, texts []string,
) error {
	l, err := loadToAdd(ctx, client, root, secret)
	if err != nil {
		return err
	}
	before := l.count()
	l.add(newHasher(secret, "values"), path, texts)
	if l.count() == before {
		return nil
	}
	if l.count() > mostHashes {
		return ports.Errorf(ports.ErrInvalid, "%s would have more than the limit of %d values", l.at, mostHashes)
	}
	store, err := client.Store(l.at)
	if err != nil {
		return err
	}
	upload, err := write.Place{Store: store, At: l.at, IfAbsent: l.version == "", IfVersion: l.version}.Create(ctx)
	if err != nil {
		return err
	}
	err = json.NewEncoder(upload).Encode(l)
	if err == nil {
		err = upload.Commit()
	}
	return errors.Join(err, upload.Abort())
}

func (l *list) count() (n int) {
	for _, c := range l.Columns {
		n += c.count()
	}
	return n
}

func (l *list) add(h *hasher, path contract.Path, texts []string) {
	i := slices.IndexFunc(l.Columns, func(c column) bool { return slices.Equal(c.Path, path) })
	if i < 0 {
		i = len(l.Columns)
		l.Columns = append(l.Columns, column{Path: path})
	}
	hashes := make([][hashBytes]byte, 0, l.Columns[i].count()+len(texts))
	for old := range slices.Chunk(l.Columns[i].Hashes, hashBytes) {
		hashes = append(hashes, [hashBytes]byte(old))
	}
	for _, text := range texts {
		hashes = append(hashes, [hashBytes]byte(h.hash(text)))
	}
	slices.SortFunc(hashes, func(a, b [hashBytes]byte) int { return bytes.Compare(a[:], b[:]) })
	joined := make([]byte, 0, len(hashes)*hashBytes)
	for _, hash := range slices.Compact(hashes) {
		joined = append(joined, hash[:]...)
	}
	l.Columns[i].Hashes = joined
}
