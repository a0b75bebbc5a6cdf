// Package link holds what both ends of the plugin protocol share: the
// handshake, and the translation of errors and of the ports' types.
package link

import (
	"context"
	"errors"
	"time"

	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/holonomy-go/holonomy/internal/remedy"
	"github.com/holonomy-go/holonomy/plugins/proto"
	"github.com/holonomy-go/holonomy/ports"
)

// Handshake has the protocol's version.
var Handshake = plugin.HandshakeConfig{ProtocolVersion: 1, MagicCookieKey: "HOLONOMY_PLUGIN", MagicCookieValue: "holonomy"}

// The names of the ports.
const (
	KMS      = "kms"
	Storage  = "storage"
	Registry = "registry"
)

// The names of a store's capabilities.
const (
	Replace     = "replace"
	OldVersions = "old-versions"
)

const (
	// ChunkBytes is the most data in one message.
	ChunkBytes = 1 << 20
	// MaxDocumentBytes bounds what either end gathers for the registry.
	MaxDocumentBytes = 64 << 20
	// ExitTime is how long a plugin has to abort its uploads and exit.
	ExitTime = 8 * time.Second
	// The flow-control windows let a few chunks of an upload be under way at once.
	StreamWindow, ConnectionWindow = 4 << 20, 64 << 20
)

// Plugins returns go-plugin's table of services. The host has none to register.
func Plugins(register func(*grpc.Server)) plugin.PluginSet {
	return plugin.PluginSet{"holonomy": &services{register: register}}
}

type services struct {
	plugin.NetRPCUnsupportedPlugin
	register func(*grpc.Server)
}

func (s *services) GRPCServer(_ *plugin.GRPCBroker, server *grpc.Server) error {
	s.register(server)
	return nil
}

func (*services) GRPCClient(_ context.Context, _ *plugin.GRPCBroker, conn *grpc.ClientConn) (any, error) {
	return conn, nil
}

// Absence comes last, so that an error of two kinds is never taken for it.
var kinds = []struct {
	kind error
	code codes.Code
}{
	{ports.ErrDenied, codes.PermissionDenied}, {ports.ErrCorrupt, codes.DataLoss}, {ports.ErrInvalid, codes.InvalidArgument},
	{ports.ErrThrottled, codes.ResourceExhausted}, {ports.ErrUnavailable, codes.Unavailable},
	{ports.ErrChanged, codes.FailedPrecondition}, {ports.ErrExists, codes.AlreadyExists},
	{context.Canceled, codes.Canceled}, {context.DeadlineExceeded, codes.DeadlineExceeded},
	{errors.ErrUnsupported, codes.Unimplemented},
	{ports.ErrNotFound, codes.NotFound},
}

// Status gives an error its code. One that has a code of its own, from an SDK
// that speaks gRPC, does not keep it: only a port's kinds have a meaning here.
func Status(err error) error {
	if err == nil {
		return nil
	}
	for _, k := range kinds {
		if errors.Is(err, k.kind) {
			return statusOf(k.code, err)
		}
	}
	return statusOf(codes.Unknown, err)
}

// statusOf sends the remedies as a detail, which a host that predates them ignores.
func statusOf(code codes.Code, err error) error {
	plain := status.New(code, err.Error())
	remedies := remedy.Of(err)
	if remedies == "" {
		return plain.Err()
	}
	detailed, detailErr := plain.WithDetails(wrapperspb.String(string(remedies)))
	if detailErr != nil {
		return plain.Err()
	}
	return detailed.Err()
}

// Error reverses [Status].
func Error(err error) error {
	s := status.Convert(err)
	var remedies []remedy.Remedy
	for _, detail := range s.Details() {
		if text, ok := detail.(*wrapperspb.StringValue); ok {
			remedies = remedy.Set(text.GetValue()).List()
		}
	}
	for _, k := range kinds {
		if s.Code() == k.code {
			return remedy.With(ports.Errorf(k.kind, "%s", s.Message()), remedies...)
		}
	}
	return remedy.With(errors.New(s.Message()), remedies...)
}

// FromLocation translates a location.
func FromLocation(l ports.Location) *proto.Location {
	return &proto.Location{Scheme: l.Scheme, Host: l.Host, Path: []byte(l.Path)}
}

// ToLocation reverses [FromLocation].
func ToLocation(l *proto.Location) ports.Location {
	return ports.Location{Scheme: l.GetScheme(), Host: l.GetHost(), Path: string(l.GetPath())}
}

// FromObject translates an object.
func FromObject(o ports.Object) *proto.Object {
	out := &proto.Object{Location: FromLocation(o.Location), Size: o.Size, Version: o.Version}
	if !o.Modified.IsZero() {
		out.ModifiedNanos = o.Modified.UnixNano()
	}
	return out
}

// ToObject reverses [FromObject].
func ToObject(o *proto.Object) ports.Object {
	out := ports.Object{Location: ToLocation(o.GetLocation()), Size: o.GetSize(), Version: o.GetVersion()}
	if o.GetModifiedNanos() != 0 {
		out.Modified = time.Unix(0, o.GetModifiedNanos())
	}
	return out
}

// FromUnfinished translates an unfinished upload.
func FromUnfinished(u ports.Unfinished) *proto.Object {
	return FromObject(ports.Object{Location: u.Location, Size: u.Size, Version: u.ID, Modified: u.Modified})
}

// ToUnfinished reverses [FromUnfinished].
func ToUnfinished(in *proto.Object) ports.Unfinished {
	o := ToObject(in)
	return ports.Unfinished{Location: o.Location, ID: o.Version, Size: o.Size, Modified: o.Modified}
}

// Chunks sends data in at least one chunk.
func Chunks(data []byte, send func(chunk []byte) error) error {
	for {
		n := min(len(data), ChunkBytes)
		if err := send(data[:n]); err != nil {
			return err
		}
		if data = data[n:]; len(data) == 0 {
			return nil
		}
	}
}
