package app

import (
	"crypto/ed25519"
	"log/slog"
	"time"

	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/holonomy-go/holonomy/ports"
)

// Config is what an [Engine] is made from. Stores and Audit are required.
type Config struct {
	// KMS is needed only to write or read an encrypted column.
	KMS ports.KMS
	// Stores holds the store for each URI scheme. A plain path has the scheme "file",
	// and "*" stands for every scheme that has no store of its own.
	Stores map[string]ports.ObjectStore
	// Registry, if set, holds contracts and a policy that win over the caller's.
	Registry ports.Registry
	// RefuseBreaking refuses to publish a breaking change of a contract. By default that is a warning.
	RefuseBreaking bool

	Audit ports.AuditSink
	// Tokens, if set, gives the ambient token.
	Tokens ports.TokenSource
	// Verifier, if set, makes every read need a token that it accepts.
	Verifier ports.TokenVerifier
	// PrincipalClaims names the claims of a verified token that hold its principals, in place
	// of sub, client_id, groups, roles and realm_access.roles.
	PrincipalClaims []string
	// PolicyKey, if set, makes every read and write need a policy that is signed
	// with it, has not expired, and is no older than any in Sequences.
	PolicyKey ed25519.PublicKey
	Sequences ports.SequenceStore
	// HashSecret is the key of the HASH mask, of at least 16 bytes.
	HashSecret []byte
	// Logger receives warnings. If it is nil they are dropped.
	Logger *slog.Logger

	// KeyID is the master key for columns that neither the policy nor the
	// contract gives one.
	KeyID string
	// FooterKeyID is the footer's master key. The default is KeyID.
	FooterKeyID string
	// EncryptFooter hides the footer too, so that nothing can be read without
	// keys. By default the footer is plaintext and signed.
	EncryptFooter bool
	// UnboundKeys leaves the identity, purpose and dataset out of KMS requests,
	// so that another program's KMS client can unwrap the keys.
	UnboundKeys bool
	// KeyTTL is how long a key stays cached. The default is 15 minutes.
	KeyTTL time.Duration
	// LocalTargetsOnly refuses to encrypt for a target that is not a local file.
	// It is for a KMS that nobody chose, whose keys may die with the machine.
	LocalTargetsOnly bool

	// Compression is the default for [WriteOptions.Compression]. Its own default is "snappy".
	Compression string
	// RowGroupBytes is the size, before compression, at which a row group is
	// cut: 64 MiB by default. A Writer holds at most two.
	RowGroupBytes int64
	// CompatibleEncodings keeps new pages to the plain and dictionary encodings, which every engine reads.
	CompatibleEncodings bool
	// MaxRequests is how many read requests may be in flight at once: 100 by default.
	MaxRequests int

	// Allocator holds the Arrow data that the Engine makes. The default is Arrow's.
	Allocator memory.Allocator
	// Now is the clock. The default is [time.Now].
	Now func() time.Time
	// OnClose is called by [Engine.Close], to release what the ports hold.
	OnClose func() error
}
