//go:build e2e

package e2e

import (
	"context"
	"fmt"

	"planwright.dev/planwright/test/e2e/node"
)

// addStandIns provides the images that the packages and cases name, since none can be pulled.
// A stand-in for an application stays up and passes its probes, and does nothing else.
func addStandIns(ctx context.Context) error {
	const succeed = "exit 0"
	// Probes and hooks call the same shell as the container's command does, but are not process 1.
	const idleIfMain = "[ $$ != 1 ] && exit; " + node.Idle
	listen := func(port int) string { return fmt.Sprintf("httpd -p %d; %s", port, node.Idle) }
	scripts := func(scripts map[string]string) node.Image { return node.Image{Scripts: scripts} }
	server := []string{"ash", "-c", node.Idle}

	for _, standIn := range []struct {
		image node.Image
		names []string
	}{
		{node.Image{Cmd: []string{"sh"}}, []string{"busybox", "busybox:1.31.1", "busybox:1.37", "alpine"}},
		{
			node.Image{Cmd: []string{"sh", "-c", "httpd -h /usr/share/nginx/html; " + node.Idle}},
			[]string{"nginx:1.7.9", "nginx:1.7.10"},
		},
		{
			node.Image{Entrypoint: server},
			[]string{"quay.io/prometheus/node-exporter:v0.18.1", "mesosphere/kudo-spark-operator:3.0.0-1.1.0"},
		},
		{
			node.Image{Entrypoint: server, Scripts: map[string]string{"/bin/mysql": succeed, "/bin/mysqladmin": succeed}},
			[]string{"mysql:5.7"},
		},
		{
			node.Image{Entrypoint: server, Scripts: map[string]string{
				"/opt/flink/bin/flink-console.sh": node.Idle, "/generator-linux": node.Idle, "/fraudDisplay-linux": node.Idle,
				"/usr/local/bin/bash": succeed,
			}},
			[]string{"kudobuilder/flink:1.7.2", "mesosphere/flink-generator:0.1", "dcoslabs/flink-demo-actor:0.3", "bash"},
		},
		{scripts(map[string]string{"/bin/sh": idleIfMain, "/bin/bash": succeed}), []string{"zookeeper:3.6.2"}},
		{scripts(map[string]string{"/bin/bash": listen(9093)}), []string{"mesosphere/kafka:2.5.1-1.3.1"}},
		{scripts(map[string]string{"/bin/bash": listen(8082)}), []string{"confluentinc/cp-kafka-rest:5.3.2"}},
		{
			scripts(map[string]string{"/bin/bash": `case $* in *"cassandra -f"*) ` + node.Idle + ";; esac"}),
			[]string{"mesosphere/cassandra:3.11.6-1.0.1"},
		},
	} {
		if err := machine.AddImage(ctx, standIn.image, standIn.names...); err != nil {
			return err
		}
	}
	return nil
}
