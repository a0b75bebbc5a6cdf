package plugins

import (
	"context"
	"io"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/holonomy-go/holonomy/plugins/internal/link"
	"github.com/holonomy-go/holonomy/plugins/proto"
	"github.com/holonomy-go/holonomy/ports"
)

// A server is a plugin's end of the link.
type server struct {
	proto.UnimplementedPluginServer
	plugin   Plugin
	life     context.Context
	end      func()
	stderr   *os.File
	settings atomic.Pointer[Settings]
	uploads  uploads
}

func newGRPCServer(opts []grpc.ServerOption) *grpc.Server {
	return grpc.NewServer(append(opts,
		grpc.InitialWindowSize(link.StreamWindow), grpc.InitialConnWindowSize(link.ConnectionWindow),
		grpc.UnaryInterceptor(func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
			response, err := handle(ctx, request)
			return response, link.Status(err)
		}),
		grpc.StreamInterceptor(func(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
			return link.Status(handle(server, stream))
		}))...)
}

func (s *server) register(g *grpc.Server) {
	proto.RegisterPluginServer(g, s)
	if s.plugin.KMS != nil {
		proto.RegisterKMSServer(g, kmsServer{port: lazily(s, s.plugin.KMS)})
	}
	if s.plugin.Storage != nil {
		store := lazily(s, s.plugin.Storage)
		proto.RegisterStorageServer(g, storageServer{port: store, life: s.life, uploads: &s.uploads})
		proto.RegisterStorageCapabilitiesServer(g, capabilityServer{port: store})
	}
	if s.plugin.Registry != nil {
		proto.RegisterRegistryServer(g, registryServer{port: lazily(s, s.plugin.Registry)})
	}
}

func lazily[Port any](s *server, open func(context.Context, Settings) (Port, error)) func() (Port, error) {
	var mu sync.Mutex
	var port Port
	var made bool
	return func() (_ Port, err error) {
		mu.Lock()
		defer mu.Unlock()
		if settings := s.settings.Load(); settings == nil {
			err = ports.Errorf(ports.ErrInvalid, "a port was called before Attach")
		} else if !made {
			port, err = open(s.life, maps.Clone(*settings))
			made = err == nil
		}
		return port, err
	}
}

// watchParent covers a host that dies before it has attached.
func (s *server) watchParent(parent int) {
	for s.settings.Load() == nil {
		if time.Sleep(200 * time.Millisecond); os.Getppid() != parent {
			s.end()
		}
	}
}

func (s *server) Describe(context.Context, *proto.Empty) (*proto.Description, error) {
	p := s.plugin
	return &proto.Description{Name: p.Name, Version: p.Version, Summary: p.Summary, Ports: p.ports(), Settings: p.Settings}, nil
}

func (s *server) Attach(settings *proto.Settings, stream grpc.ServerStreamingServer[proto.Empty]) error {
	// go-plugin has sent os.Stderr through the link, where a crash would lose its last lines.
	os.Stderr = s.stderr
	for name := range settings.GetValues() {
		if _, known := s.plugin.Settings[name]; !known {
			return ports.Errorf(ports.ErrInvalid, "it has no setting %q; its settings are %q", name, slices.Sorted(maps.Keys(s.plugin.Settings)))
		}
	}
	defer s.end()
	s.settings.Store(new(Settings(settings.GetValues())))
	if err := stream.Send(&proto.Empty{}); err != nil {
		return err
	}
	<-stream.Context().Done()
	return nil
}

type kmsServer struct {
	proto.UnimplementedKMSServer
	port func() (ports.KMS, error)
}

func keyContext(c *proto.KeyContext) ports.KeyContext {
	return ports.KeyContext{Identity: c.GetIdentity(), Purpose: c.GetPurpose(), Dataset: c.GetDataset()}
}

func (s kmsServer) Wrap(ctx context.Context, r *proto.WrapRequest) (*proto.WrappedKey, error) {
	defer clear(r.GetKey())
	kms, err := s.port()
	if err != nil {
		return nil, err
	}
	wrapped, err := kms.Wrap(ctx, r.GetKeyId(), r.GetKey(), keyContext(r.GetContext()))
	return &proto.WrappedKey{Wrapped: wrapped}, err
}

func (s kmsServer) Unwrap(ctx context.Context, r *proto.UnwrapRequest) (*proto.Key, error) {
	kms, err := s.port()
	if err != nil {
		return nil, err
	}
	key, err := kms.Unwrap(ctx, r.GetKeyId(), r.GetWrapped(), keyContext(r.GetContext()))
	return &proto.Key{Key: key}, err
}

type registryServer struct {
	proto.UnimplementedRegistryServer
	port func() (ports.Registry, error)
}

func (s registryServer) Get(name *proto.DocumentName, stream grpc.ServerStreamingServer[proto.Chunk]) error {
	registry, err := s.port()
	if err != nil {
		return err
	}
	var document []byte
	if name.GetPolicy() != nil {
		document, err = registry.Policy(stream.Context())
	} else {
		document, err = registry.Contract(stream.Context(), string(name.GetContract()))
	}
	if err != nil {
		return err
	}
	return sendChunks(stream, nil, document)
}

func (s registryServer) Publish(stream grpc.ClientStreamingServer[proto.DocumentChunk, proto.Empty]) error {
	registry, err := s.port()
	if err != nil {
		return err
	}
	var name *proto.DocumentName
	var document []byte
	for {
		chunk, err := stream.Recv()
		if err == io.EOF && name != nil { //nolint:errorlint // only gRPC's own io.EOF is the host's end
			break
		} else if err != nil {
			return err
		}
		if document = append(document, chunk.GetData()...); len(document) > link.MaxDocumentBytes {
			return ports.Errorf(ports.ErrInvalid, "the document is larger than %d MiB", link.MaxDocumentBytes>>20)
		}
		if name == nil {
			name = chunk.GetName()
		}
	}
	if name.GetPolicy() != nil {
		err = registry.PublishPolicy(stream.Context(), document)
	} else {
		err = registry.PublishContract(stream.Context(), string(name.GetContract()), document)
	}
	if err != nil {
		return err
	}
	return stream.SendAndClose(&proto.Empty{})
}
