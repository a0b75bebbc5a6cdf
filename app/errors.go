package app

import (
	"errors"

	"github.com/holonomy-go/holonomy/app/internal/review"
	"github.com/holonomy-go/holonomy/app/internal/snapshot"
	"github.com/holonomy-go/holonomy/internal/access"
)

var (
	// ErrClosed is the error of an operation whose Engine, Writer or Rows was closed
	// before it was done.
	ErrClosed = errors.New("closed before it was done")

	// ErrWouldDecrypt means that a column is encrypted in the source of a write and
	// would be plaintext in its target. It comes with [ports.ErrInvalid].
	ErrWouldDecrypt = access.ErrWouldDecrypt

	// ErrUnprotected means that a file has in plaintext what the rules say is encrypted.
	// It may be older than the rule, or forged, and so it comes with [ports.ErrCorrupt].
	ErrUnprotected = access.ErrUnprotected

	// ErrFindings means that [Engine.Verify] found, or [Engine.Encrypt] had to leave,
	// a file that is not protected as the rules demand.
	ErrFindings = review.ErrFindings

	// ErrTable means that a directory holds or lies inside a table whose log says which of
	// its files count, or is one of another format than Delta. It comes with [ports.ErrInvalid].
	ErrTable = snapshot.ErrTable
)
