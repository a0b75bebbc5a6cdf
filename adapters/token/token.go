// Package token finds the token that the process runs under.
package token

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/holonomy-go/holonomy/domain/identity"
	"github.com/holonomy-go/holonomy/internal/charset"
	"github.com/holonomy-go/holonomy/ports"
)

const maxBytes = 1 << 20

// A Source is the ambient [ports.TokenSource].
type Source struct{ credentialFile string }

// New returns a Source that reads credentialFile, or the variable HOLONOMY_JWT
// if that is "".
func New(credentialFile string) *Source { return &Source{credentialFile} }

type variableKey struct{}

// WithVariable makes value, even if it is empty, stand for HOLONOMY_JWT. It is
// for work that is done on behalf of another process.
func WithVariable(ctx context.Context, value string) context.Context {
	return context.WithValue(ctx, variableKey{}, value)
}

// Token reads the token afresh, so that a rotated one is seen. A credential
// file that is unreadable or empty is an error, and the variable does not stand
// in for it: that would record somebody else.
func (s *Source) Token(ctx context.Context) (string, error) {
	if err := ctx.Err(); err != nil {
		return "", err
	}
	if s.credentialFile == "" {
		value, ok := ctx.Value(variableKey{}).(string)
		if !ok {
			value = os.Getenv("HOLONOMY_JWT")
		}
		return strings.TrimSpace(value), nil
	}
	token, err := read(s.credentialFile)
	if err == nil {
		return token, nil
	}
	kind := ports.ErrInvalid
	if errors.Is(err, fs.ErrPermission) {
		kind = ports.ErrDenied
	}
	// The name is scrubbed because people paste the token in its place.
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		err = e.Err
	}
	return "", ports.Errorf(kind, "the credential file %s cannot be used: %w; auth.credential_file must name a file that holds a token",
		identity.Scrub(s.credentialFile), err)
}

func read(name string) (string, error) {
	f, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer func() { _ = f.Close() }()
	data, err := io.ReadAll(io.LimitReader(f, maxBytes+1))
	if err != nil {
		return "", err
	}
	text, err := charset.Decode(data)
	token := strings.TrimSpace(string(text))
	switch {
	case len(data) > maxBytes:
		return "", errors.New("it is larger than 1 MiB")
	case err != nil:
		return "", fmt.Errorf("it %w", err)
	case token == "":
		return "", errors.New("it is empty")
	case strings.ContainsRune(token, 0):
		return "", errors.New("it is not UTF-8 text")
	}
	return token, nil
}
