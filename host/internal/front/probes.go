package front

import (
	"net/http"

	"github.com/belay-mcp/belay/host/internal/telemetry"
)

// Health answers /healthz and /readyz, and leaves the rest to next. They need no
// token and no particular Host, so they name no agent or plugin.
func (h *Handler) Health(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/healthz" && r.URL.Path != "/readyz" {
			next.ServeHTTP(w, r)
		} else if why := h.unready(); why != "" && r.URL.Path == "/readyz" {
			http.Error(w, why, http.StatusServiceUnavailable)
		} else {
			w.Header().Set("Content-Type", "text/plain; charset=utf-8")
			_, _ = w.Write([]byte("ok\n")) // a prober that has gone misses it
		}
	})
}

// unready says why clients should go to another replica. A dead server is no
// reason, since that replica has the same servers.
func (h *Handler) unready() string {
	if h.ending.Err() != nil {
		return "draining"
	}
	for g := range h.current().Agents {
		for _, plugin := range g.Plugins() {
			if !plugin.Up {
				return "a plugin is down"
			}
		}
	}
	return ""
}

// metricsClaim lets a scraper see every agent without being able to use any.
const metricsClaim = "belay_metrics"

// metrics serves the metrics of the agents that the caller may use.
func (h *Handler) metrics(out *reply, r *http.Request, served *Served) {
	who, err := served.Auth.Identify(r.Context(), r.Header["Authorization"], "")
	if err != nil {
		h.turnAway(out, r, served, err)
		return
	}
	var page telemetry.Page
	for g := range served.Agents {
		if who.Claims.Get(metricsClaim).Bool() || g.Setup().Callers.Allow(who.Caller) {
			page.Add(g.Agent, &g.Meter, g.Plugins())
		}
	}
	out.w.Header().Set("Content-Type", telemetry.PageType)
	_, _ = out.w.Write(page.Bytes()) // a scraper that has gone misses it
}
