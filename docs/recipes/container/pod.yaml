apiVersion: v1
kind: Pod
metadata:
  name: train
spec:
  restartPolicy: OnFailure
  containers:
    - name: train
      image: registry.example.com/train:1.0
      # Use args: a command would replace the image's entry point.
      args: ["python3", "train.py"]
      volumeMounts:
        - name: shm
          mountPath: /dev/shm
  volumes:
    # It outlives each container, and with it the segments and shmwarden's records of them.
    - name: shm
      emptyDir:
        medium: Memory
        sizeLimit: 1Gi
