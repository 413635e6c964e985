apiVersion: v2
name: queuewhy
description: Records what a Kubernetes batch scheduler did, and explains it afterwards.
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.27.0-0"
keywords: [kueue, volcano, preemption, audit]
