apiVersion: apps/v1
kind: Deployment
metadata:
  name: olmcat
spec:
  template:
    spec:
      initContainers:
      # It goes on running beside olmcat, which starts once the first commit is there.
      - name: git-sync
        image: git-sync
        restartPolicy: Always
        # It keeps trying while the git server is down, and olmcat serves the last commit meanwhile.
        args: [--root=/git, --link=current, --max-failures=-1, "--http-bind=:8081"]
        envFrom:
        - configMapRef: {name: olmcat-git}
        # For a private repository: GITSYNC_USERNAME and GITSYNC_PASSWORD.
        - secretRef: {name: olmcat-git-login, optional: true}
        startupProbe:
          httpGet: {path: /, port: 8081}
          periodSeconds: 1
          failureThreshold: 600
        volumeMounts:
        - {name: git, mountPath: /git}
        - {name: git-sync-tmp, mountPath: /tmp}
        resources:
          requests: {cpu: 10m, memory: 32Mi}
          limits: {memory: 512Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
      containers:
      - name: olmcat
        # git-sync points the link `current` at each new commit, and --watch follows it.
        args: [serve, "/git/current/$(CATALOG_PATH)", --watch, "--http=:8080", --log-format=json]
        envFrom:
        - configMapRef: {name: olmcat-git}
        volumeMounts:
        - {name: git, mountPath: /git, readOnly: true}
        - {name: tmp, mountPath: /tmp}
        resources:
          # Reading sources takes memory in step with the largest package.
          limits: {memory: 1Gi}
      volumes:
      - {name: git, emptyDir: {}}
      - {name: git-sync-tmp, emptyDir: {}}
      - {name: tmp, emptyDir: {}}
