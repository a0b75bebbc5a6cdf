package dek

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"runtime"
	"strings"
	"unicode/utf8"

	"github.com/holonomy-go/holonomy/ports"
)

// A bound key is written as
//
//	holonomy:v1:<identity>:<purpose>:<dataset>:<the provider's ciphertext>
//
// with the three fields escaped as in a URL's query.
const (
	boundPrefix  = "holonomy:"
	boundVersion = "v1"
)

var boundVersionForm = regexp.MustCompile(`^v\d+$`)

var errNoKMS = ports.Errorf(ports.ErrInvalid, "encrypted columns need a KMS, and none is configured")

// Wrap has the KMS wrap key, of 16 to 32 bytes. The result and the master
// key's id are all that [Keyring.Unwrap] needs. Nothing is cached.
func (r *Keyring) Wrap(ctx context.Context, keyID string, key []byte, c ports.KeyContext) (string, error) {
	if len(key) < 16 || len(key) > 32 {
		return "", ports.Errorf(ports.ErrInvalid, "a key to wrap has 16 to 32 bytes, and this one has %d", len(key))
	}
	if r.opts.Unbound {
		c = ports.KeyContext{}
	}
	if !utf8.ValidString(c.Identity + " " + c.Purpose + " " + c.Dataset) {
		return "", ports.Errorf(ports.ErrInvalid, "the identity, the purpose and the contract's name must be UTF-8")
	}
	var ciphertext string
	err := r.call(ctx, "wrapping", keyID, func() (err error) {
		ciphertext, err = r.kms.Wrap(ctx, keyID, key, c)
		// Stored in JSON, such a result would make a file that nobody can read.
		if err == nil && (ciphertext == "" || !utf8.ValidString(ciphertext) || r.opts.Unbound && strings.HasPrefix(ciphertext, boundPrefix)) {
			err = ports.Errorf(ports.ErrUnavailable, "the KMS returned a ciphertext that is empty, is not text or begins with %q", boundPrefix)
		}
		return err
	})
	switch {
	case err != nil:
		return "", err
	case r.opts.Unbound:
		return ciphertext, nil
	}
	fields := []string{boundVersion, url.QueryEscape(c.Identity), url.QueryEscape(c.Purpose), url.QueryEscape(c.Dataset), ciphertext}
	return boundPrefix + strings.Join(fields, ":"), nil
}

// Unwrap reverses [Keyring.Wrap], bound or not. Nothing is cached. The caller
// owns the result and wipes it.
func (r *Keyring) Unwrap(ctx context.Context, keyID, wrapped string) ([]byte, error) {
	ciphertext, c, err := splitWrapped(wrapped)
	if err != nil {
		return nil, err
	}
	var key []byte
	err = r.call(ctx, "unwrapping", keyID, func() (err error) {
		key, err = r.kms.Unwrap(ctx, keyID, ciphertext, c)
		return err
	})
	if err != nil {
		clear(key)
		return nil, err
	}
	return key, nil
}

func splitWrapped(wrapped string) (ciphertext string, c ports.KeyContext, err error) {
	rest, bound := strings.CutPrefix(wrapped, boundPrefix)
	if !bound {
		return wrapped, c, nil
	}
	fields := strings.SplitN(rest, ":", 5)
	if !boundVersionForm.MatchString(fields[0]) {
		return "", c, damaged("the wrapped key has no version")
	}
	if fields[0] != boundVersion {
		return "", c, ports.Errorf(ports.ErrDenied, "a newer Holonomy wrapped the key; upgrade to read it")
	}
	if len(fields) < 5 || fields[4] == "" {
		return "", c, damaged("the wrapped key is cut short")
	}
	for i, field := range []*string{&c.Identity, &c.Purpose, &c.Dataset} {
		if *field, err = url.QueryUnescape(fields[i+1]); err != nil || !utf8.ValidString(*field) {
			return "", c, damaged("the wrapped key's context has a broken escape")
		}
	}
	return fields[4], c, nil
}

// call makes one request to the KMS, and names the master key in its error.
func (r *Keyring) call(ctx context.Context, doing, keyID string, request func() error) error {
	switch {
	case r.kms == nil:
		return errNoKMS
	case keyID == "" || !utf8.ValidString(keyID):
		return ports.Errorf(ports.ErrInvalid, "the master key's id is empty or is not UTF-8; set kms.key_id")
	case ctx.Err() != nil:
		return ctx.Err()
	}
	switch err := contain(request); {
	case errors.Is(err, ports.ErrNotFound):
		// The kind is replaced, because callers take ErrNotFound for a missing file.
		return ports.Errorf(ports.ErrDenied, "master key %.200q was not found: %s", keyID, err.Error())
	case err != nil:
		return fmt.Errorf("%s with master key %.200q: %w", doing, keyID, err)
	}
	return nil
}

// contain turns a panic into an error. Only the runtime's own messages are
// kept: any other value may hold a key.
func contain(request func() error) (err error) {
	defer func() {
		switch p := recover().(type) {
		case nil:
		case runtime.Error:
			err = ports.Errorf(ports.ErrUnavailable, "the KMS client panicked: %w", p)
		default:
			err = ports.Errorf(ports.ErrUnavailable, "the KMS client panicked with a value of type %T", p)
		}
	}()
	return request()
}
