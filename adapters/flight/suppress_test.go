package flight_test

import (
	"strings"
	"testing"

	arrowflight "github.com/apache/arrow-go/v18/arrow/flight"

	"github.com/holonomy-go/holonomy/app"
)

func TestAPutDropsAndCountsSuppressedRows(t *testing.T) {
	engine := newEngine(t)
	client, _ := serve(t, engine)
	dir := t.TempDir()
	putOneRow := func() (notes string) {
		stream := put(t, client, dir)
		if err := stream.Send(&arrowflight.FlightData{AppMetadata: []byte("commit")}); err != nil {
			t.Fatal(err)
		}
		return string(must(stream.Recv()).AppMetadata)
	}
	putOneRow()
	must(engine.Erase(t.Context(), dir, app.EraseOptions{Where: "email = 'a@b'", Suppress: true}))
	if notes := putOneRow(); !strings.Contains(notes, `"rows":0`) || !strings.Contains(notes, `"rows_suppressed":1`) {
		t.Errorf("got %s", notes)
	}
}
